// The confusion matrix.
"use strict";

function confusionPlot(counts, show, width) {
  const shares = counts.map((row) => row.map((count) => (100 * count) / (sum(row) || 1)));
  const names = classes.map((name) => shorten(name, width < 420 ? 12 : 20));
  const margin = 52 + 7.5 * Math.max(...names.map((name) => name.length));
  const side = Math.min(width - margin - 12, Math.max(300, 62 * classes.length), 780);
  const cell = side / classes.length;
  const ticks = {
    tickvals: places(classes), showgrid: false, automargin: false, ticks: "", tickfont: { size: Math.min(12.5, Math.max(6, cell)) },
    ticktext: names.map((name, code) => `${plain(name)} <span style="color:${colours[code]}">●</span>`),
  };
  const percent = (share) => (share < 1 ? "&lt;1" : share > 99 && share < 100 ? "&gt;99" : share.toFixed(0));
  const text = counts.map((row, i) => row.map((count, j) => (!count ? "" : show === "count" ? `${count}` : percent(shares[i][j]))));
  const spare = Math.max(0, width - margin - side - 12) / 2;
  return {
    traces: [{
      type: "heatmap", z: shares, zmin: 0, zmax: 100, xgap: 2, ygap: 2, showscale: false,
      colorscale: [[0, "#f4f7f9"], [0.001, "#e7f0f6"], [0.2, "#b1d0e4"], [1, ACCENT]],
      text, texttemplate: cell >= 17 ? "%{text}" : "", textfont: { size: Math.min(13, cell / 2.3) }, hoverinfo: "text",
      hovertext: counts.map((row, i) => row.map((count, j) => `${plain(classes[i])} taken for ${plain(classes[j])}<br>${count} windows (${shares[i][j].toFixed(1)}%)`)),
    }],
    layout: {
      height: side + margin + 10, margin: { l: margin + spare, r: 12 + spare, t: 10, b: margin },
      xaxis: axis("Predicted class", { ...ticks, tickangle: -90 }),
      yaxis: axis("True class", { ...ticks, autorange: "reversed" }),
    },
    table: [["true class", ...classes], ...counts.map((row, code) => [classes[code], ...row])],
  };
}

figure("confusion", ({ protocol, show }, width) => confusionPlot(summary.scores[protocol].confusion, show, width));
