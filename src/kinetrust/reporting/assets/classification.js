// The confusion matrix, and for two classes, the curves of a diagnosis.
"use strict";

const UNITS = { window: "windows", recording: "recordings", person: "people" }[summary.level];

function confusionPlot(counts, show, width) {
  const grades = summary.data.amount?.grades, kind = grades ? "grade" : "class";
  // An object would put names that are whole numbers first.
  const classes = grades ? Object.keys(grades).sort((a, b) => grades[a] - grades[b]) : summary.model.classes;
  const shares = counts.map((row) => row.map((count) => (100 * count) / (sum(row) || 1)));
  // A frozen model's abstentions have one more column.
  const answers = [...classes, "no answer"].slice(0, counts[0].length);
  const names = shortenAll(answers, width < 420 ? 12 : 20);
  const margin = 52 + 7.5 * Math.max(...names.map((name) => name.length));
  const side = Math.min(width - margin - 12, Math.max(300, 62 * classes.length), 780);
  const cell = side / answers.length;
  const ticks = {
    tickvals: places(answers), showgrid: false, automargin: false, ticks: "", tickfont: { size: Math.min(12.5, Math.max(6, cell)) },
    ticktext: names.map((name, code) => plain(name) + (grades ? "" : ` <span style="color:${colours[code] ?? GREY}">●</span>`)),
  };
  const percent = (share) => (share < 1 ? "&lt;1" : share > 99 && share < 100 ? "&gt;99" : withDecimals(share, 0));
  const text = counts.map((row, i) => row.map((count, j) => (!count ? "" : show === "count" ? `${count}` : percent(shares[i][j]))));
  const spare = Math.max(0, width - margin - side - 12) / 2;
  return {
    traces: [{
      type: "heatmap", z: shares, zmin: 0, zmax: 100, xgap: 2, ygap: 2, showscale: false,
      colorscale: [[0, "#f4f7f9"], [0.001, "#e7f0f6"], [0.2, "#b1d0e4"], [1, ACCENT]],
      text, texttemplate: cell >= 17 ? "%{text}" : "", textfont: { size: Math.min(13, cell / 2.3) }, hoverinfo: "text",
      hovertext: counts.map((row, i) => row.map((count, j) => `${plain(classes[i])} taken for ${plain(answers[j])}<br>${count} ${UNITS} (${percentText(count / (sum(row) || 1))})`)),
    }],
    layout: {
      height: side + margin + 10, margin: { l: margin + spare, r: 12 + spare, t: 10, b: margin },
      xaxis: axis(`Predicted ${kind}`, { ...ticks, tickangle: -90 }),
      yaxis: axis(`True ${kind}`, { ...ticks, autorange: "reversed" }),
    },
    table: [[`true ${kind}`, ...answers], ...counts.map((row, code) => [classes[code], ...row])],
    about: { show: null, table: `counts of ${UNITS}` },
  };
}

figure("confusion", ({ protocol, show }, width) => confusionPlot(summary.scores[protocol].confusion, show, width));

const guessing = (y) => ({ x: [0, 100], y, mode: "lines", line: { color: GREY, dash: "dot", width: 1.5 }, hoverinfo: "skip" });

// A figure of shares against shares. Its table is the first trace's points.
function squarePlot([xTitle, yTitle], traces, width) {
  const range = [-2, 102], [{ x, y }] = traces;
  return {
    traces: traces.map((trace) => ({ hovertemplate: `${xTitle}: %{x:.1f}%<br>${yTitle}: %{y:.1f}%<extra></extra>`, ...trace })),
    layout: { height: Math.min(width, 380), xaxis: axis(`${xTitle} (%)`, { range }), yaxis: axis(`${yTitle} (%)`, { range }) },
    table: [[`${xTitle} (%)`, `${yTitle} (%)`], ...x.map((value, i) => [value, y[i]])],
    about: { ...ofHeadlineTest, detecting: summary.diagnosis.case },
  };
}

figure("roc", (_, width) => {
  const { sensitivity, false_positive_rate, case: name } = summary.diagnosis;
  const rates = summary.scores[payload.headline].per_class, code = classes.indexOf(name);
  return squarePlot(["False-positive rate", "Share found"], [
    { x: asPercents([0, ...false_positive_rate]), y: asPercents([0, ...sensitivity]), mode: "lines", line: { color: ACCENT, width: 2.5 } },
    { x: [100 * rates.false_positive_rate[code]], y: [100 * rates.recall[code]], mode: "markers", marker: { color: ACCENT, size: 11 } },
    guessing([0, 100]),
  ], width);
});

figure("precision-recall", (_, width) => {
  const { sensitivity, precision } = summary.diagnosis, prevalence = 100 * precision.at(-1);
  return squarePlot(["Recall", "Precision"], [
    { x: asPercents([0, ...sensitivity]), y: asPercents([precision[0], ...precision]), mode: "lines", line: { color: ACCENT, width: 2.5, shape: "vh" } },
    guessing([prevalence, prevalence]),
  ], width);
});

figure("risk", (_, width) => {
  const { bins } = summary.diagnosis, observed = asPercents(bins.map((bin) => bin.observed.value));
  const [arrayminus, array] = [0, 1].map((side) => bins.map((bin) => 100 * Math.abs((bin.observed.interval[side] ?? bin.observed.value) - bin.observed.value)));
  return squarePlot(["Estimated risk", "Observed"], [
    { x: asPercents(bins.map((bin) => bin.risk)), y: observed, mode: "markers", marker: { color: ACCENT, size: 9 }, error_y: { array, arrayminus, color: GREY, thickness: 1.5, width: 0 } },
    guessing([0, 100]),
  ], width);
});
