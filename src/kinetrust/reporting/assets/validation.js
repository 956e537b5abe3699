// The figures of the first question that every task has: protocols, people, models, learning.
"use strict";

const scaled = (metric, value) => (value !== null && payload.metrics[metric].is_share ? 100 * value : value);
const shown = (metric, value) => {
  const { is_share, lower_is_better } = payload.metrics[metric];
  if (value === null) return "–";
  if (is_share) return percentText(value);
  return Math.abs(value) <= 1 && !(lower_is_better && value && value < 0.01) ? withDecimals(value, 3) : brief(value);
};
const nameAndUnit = (name, unit) => (unit ? `${name} (${unit})` : name);
const withUnit = (title, unit) => plain(nameAndUnit(title, unit));
const metricUnit = (metric) => (payload.metrics[metric].is_share ? "share, from 0 to 1" : payload.metrics[metric].unit);
const metricTitle = (metric) => {
  const { title, is_share, unit } = payload.metrics[metric];
  return withUnit(title, is_share ? "%" : unit);
};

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
  const top = payload.metrics[metric].lower_is_better ? (Math.max(...bounds.flat()) || 0.01) * 1.1 : Math.max(1, ...bounds.flat()) * 1.015;
  return {
    traces: traces.map((trace) => ({ ...trace, hoverinfo: "skip", cliponaxis: false })),
    layout: { ...namedRows(names, width, 46), barmode: "overlay", xaxis: axis(metricTitle(metric), { range: [lowest * full, top * full] }) },
    table: [["test", metric, "low", "high"], ...rows.map(({ name, scores }) => [name, scores[metric], ...scores.intervals[metric]])],
    about: { unit: metricUnit(metric) },
  };
}

figure("protocols", ({ metric }, width) => {
  const rows = Object.entries(summary.scores).map(([protocol, scores]) => ({
    name: payload.protocols[protocol], colour: scores.inflated ? INFLATED : protocol === payload.headline ? ACCENT : SOFT, scores,
  }));
  rows.push({ name: payload.baseline, colour: GREY, scores: summary.baseline });
  return intervalPlot(rows, metric, width);
});

figure("people", ({ metric }, width) => {
  const score = (protocol, person) => summary.scores[protocol].per_subject[person]?.[metric];
  const worstFirst = payload.metrics[metric].lower_is_better ? -1 : 1;
  const people = payload.people
    .filter((person) => (score(payload.headline, person) ?? null) !== null)
    .sort((a, b) => worstFirst * (score(payload.headline, a) - score(payload.headline, b)));
  const size = Math.max(3, Math.min(10, (0.7 * width) / people.length));
  const looks = { mixed: { color: INFLATED, symbol: "circle-open" }, new_subject: { color: ACCENT }, external: { color: ACCENT } };
  const traces = Object.keys(looks).filter((protocol) => protocol in summary.scores).map((protocol) => ({
    name: payload.protocols[protocol], mode: "markers", marker: { ...looks[protocol], size },
    x: places(people), y: people.map((person) => scaled(metric, score(protocol, person))),
    text: people.map((person) => `${plain(person)}: ${shown(metric, score(protocol, person) ?? null)}`),
    hoverinfo: "text", cliponaxis: false,
  }));
  const named = width / people.length >= 16;
  const ticks = named ? { tickvals: places(people), ticktext: shortenAll(people, 14).map(plain) } : { showticklabels: false };
  const metrics = Object.keys(Object.values(summary.scores[payload.headline].per_subject)[0]);
  return {
    traces,
    layout: {
      height: 330, showlegend: true, legend: { ...legendOnTop, traceorder: "reversed" },
      xaxis: axis(named ? "Person" : `${people.length} people`, { ...ticks, showgrid: named, tickfont: { size: 11 }, range: [-0.6, people.length - 0.4] }),
      yaxis: axis(metricTitle(metric), payload.metrics[metric].is_share ? { minallowed: 0, maxallowed: 100 } : {}),
    },
    about: { measure: null, unit: payload.metrics[metric].unit || "shares run from 0 to 1" },
    table: [
      ["test", "subject", ...metrics],
      ...Object.entries(summary.scores).flatMap(([protocol, { per_subject }]) =>
        Object.entries(per_subject).map(([person, scores]) => [protocol, person, ...metrics.map((name) => scores[name])])),
    ],
  };
});

figure("ranking", ({ metric }, width) => {
  const rows = summary.ranking.map((scores) => ({ name: scores.model, scores, colour: scores.model === summary.model.name ? ACCENT : SOFT }));
  return { ...intervalPlot(rows, metric, width), about: { ...ofHeadlineTest, unit: metricUnit(metric) } };
});

figure("learning", () => {
  const x = summary.learning_curve.map(({ people }) => people);
  const metric = payload.metric;
  const [value, low, high] = [(point) => point[metric], (point) => point.interval[0], (point) => point.interval[1]]
    .map((pick) => summary.learning_curve.map((point) => scaled(metric, pick(point))));
  return {
    traces: [
      ...band(x, low, high, "rgba(11,93,138,.14)"),
      { x, y: value, mode: "lines+markers", line: { color: ACCENT, width: 3 }, hovertemplate: "%{x} people: %{y:.3~r}<extra></extra>" },
    ],
    layout: { height: 320, xaxis: axis("People in the training data", { type: "log", tickvals: x }), yaxis: axis(`${metricTitle(metric)} on new people`) },
    table: [["training people", metricTitle(metric).toLowerCase(), "low", "high"], ...x.map((people, i) => [people, value[i], low[i], high[i]])],
    about: ofHeadlineTest,
  };
});
