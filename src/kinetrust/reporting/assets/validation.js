// The figures of the first question: protocols, people and confusions.
"use strict";

const scaled = (metric, value) => (value === null || metric === "kappa" ? value : 100 * value);
const shown = (metric, value) => (metric === "kappa" ? value.toFixed(3) : `${(100 * value).toFixed(1)}%`);
const metricTitle = (metric) => payload.metrics[metric] + (metric === "kappa" ? "" : " (%)");

// `rows` have a name, a colour, and scores with their intervals.
function intervalPlot(rows, metric, width) {
  const bounds = rows.map(({ scores }) => scores.intervals[metric].map((bound) => bound ?? scores[metric]));
  const names = rows.map(({ name, scores }, row) => {
    const [low, high] = bounds[row].map((bound) => shown(metric, bound));
    return `${name}: ${shown(metric, scores[metric])}${low === high || width < 480 ? "" : ` (${low} to ${high})`}`;
  });
  const traces = rows.flatMap(({ scores, colour }, row) => [
    { type: "bar", orientation: "h", x: [scaled(metric, scores[metric])], y: [row], width: 0.34, marker: { color: colour }, opacity: 0.16 },
    { mode: "lines", x: bounds[row].map((bound) => scaled(metric, bound)), y: [row, row], line: { color: colour, width: 2.5 } },
    { mode: "markers", x: [scaled(metric, scores[metric])], y: [row], marker: { color: colour, size: 10 } },
  ]);
  const lowest = Math.min(0, ...bounds.flat()), full = scaled(metric, 1);
  const top = metric === "macro_false_positive_rate" ? Math.max(0.01, ...bounds.flat()) * 1.1 : 1.015;
  return {
    traces: traces.map((trace) => ({ ...trace, hoverinfo: "skip", cliponaxis: false })),
    layout: { ...namedRows(names, width, 46), barmode: "overlay", xaxis: axis(metricTitle(metric), { range: [lowest * full, top * full] }) },
    table: [["test", metric, "low", "high"], ...rows.map(({ name, scores }) => [name, scores[metric], ...scores.intervals[metric]])],
  };
}

figure("protocols", ({ metric }, width) => {
  const tints = { new_subject: ACCENT, mixed: INFLATED, same_subject_mixed: INFLATED };
  const rows = Object.entries(summary.scores).map(([protocol, scores]) => ({
    name: payload.protocols[protocol], colour: tints[protocol] ?? SOFT, scores,
  }));
  rows.push({ name: "Always the commonest class", colour: GREY, scores: summary.baseline });
  return intervalPlot(rows, metric, width);
});

figure("people", ({ metric }, width) => {
  const score = (protocol, person) => summary.scores[protocol].per_subject[person]?.[metric];
  const worstFirst = metric === "macro_false_positive_rate" ? -1 : 1;
  const people = payload.people
    .filter((person) => score(payload.headline, person) !== undefined)
    .sort((a, b) => worstFirst * (score(payload.headline, a) - score(payload.headline, b)));
  const size = Math.max(3, Math.min(10, (0.7 * width) / people.length));
  const looks = { mixed: { color: INFLATED, symbol: "circle-open" }, new_subject: { color: ACCENT } };
  const traces = Object.keys(looks).filter((protocol) => protocol in summary.scores).map((protocol) => ({
    name: payload.protocols[protocol], mode: "markers", marker: { ...looks[protocol], size },
    x: places(people), y: people.map((person) => scaled(metric, score(protocol, person))),
    text: people.map((person) => `${plain(person)}: ${shown(metric, score(protocol, person))}`),
    hoverinfo: "text", cliponaxis: false,
  }));
  const named = width / people.length >= 16;
  const ticks = named ? { tickvals: places(people), ticktext: people.map((person) => plain(shorten(person, 14))) } : { showticklabels: false };
  const metrics = Object.keys(payload.metrics);
  return {
    traces,
    layout: {
      height: 330, showlegend: true, legend: { ...legendOnTop, traceorder: "reversed" },
      xaxis: axis(named ? "Person" : `${people.length} people`, { ...ticks, showgrid: named, tickfont: { size: 11 }, range: [-0.6, people.length - 0.4] }),
      yaxis: axis(metricTitle(metric)),
    },
    table: [
      ["test", "subject", ...metrics],
      ...Object.entries(summary.scores).flatMap(([protocol, { per_subject }]) =>
        Object.entries(per_subject).map(([person, scores]) => [protocol, person, ...metrics.map((name) => scores[name])])),
    ],
  };
});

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

figure("ranking", ({ metric }, width) => {
  const rows = summary.ranking.map((scores) => ({ name: scores.model, scores, colour: scores.model === summary.model.name ? ACCENT : SOFT }));
  return intervalPlot(rows, metric, width);
});

figure("learning", () => {
  const x = summary.learning_curve.map(({ people }) => people);
  const [value, low, high] = [(point) => point.accuracy, (point) => point.interval[0], (point) => point.interval[1]]
    .map((pick) => summary.learning_curve.map((point) => 100 * pick(point)));
  return {
    traces: [
      ...band(x, low, high, "rgba(11,93,138,.14)"),
      { x, y: value, mode: "lines+markers", line: { color: ACCENT, width: 3 }, hovertemplate: "%{x} people: %{y:.1f}%<extra></extra>" },
    ],
    layout: { height: 320, xaxis: axis("People in the training data", { type: "log", tickvals: x }), yaxis: axis("Accuracy on new people (%)") },
    table: [["training people", "accuracy (%)", "low", "high"], ...x.map((people, i) => [people, value[i], low[i], high[i]])],
  };
});
