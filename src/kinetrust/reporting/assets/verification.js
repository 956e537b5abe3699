// The figure of the third question: how far predictions move when groups are replaced.
"use strict";

figure("verification", (_, width) => {
  const { pgi, pgu, random, random_band: [low, high] } = summary.explanation;
  const x = [0, ...pgi.map((_, k) => k + 1)];
  const curve = (name, values, line, mode = "lines+markers") => ({
    name, x, y: [0, ...values], mode, line, cliponaxis: false, hovertemplate: "%{y:.3f}<extra></extra>",
  });
  return {
    traces: [
      ...band(x, [0, ...low], [0, ...high], "rgba(137,150,161,.3)"),
      curve("Most important (PGI)", pgi, { color: ACCENT, width: 3 }),
      curve("Random, with the middle 95% of draws", random, { color: GREY, width: 2 }, "lines"),
      curve("Least important (PGU)", pgu, { color: INFLATED, width: 2, dash: "dot" }),
    ],
    layout: {
      height: width < 600 ? 400 : 360, showlegend: true, legend: legendOnTop,
      xaxis: axis("Groups of features replaced", { dtick: 1, range: [0, pgi.length + 0.1] }),
      yaxis: axis("Change in the predicted class’s probability", { rangemode: "tozero" }),
    },
    table: [["k", "pgi", "pgu", "random", "random low", "random high"], ...pgi.map((_, k) => [k + 1, pgi[k], pgu[k], random[k], low[k], high[k]])],
  };
});
