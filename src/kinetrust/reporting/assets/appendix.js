// An appendix's tables that are drawn: the first column along x, and a line for each of the others.
"use strict";

const SHADES = ["#08304a", ACCENT, "#3f8fbd", "#7fb6d6", "#b5d5e8"];
// None of these is among the first classes' colours, and each line has its own marker too.
const DISTINCT = [INK, "#882255", "#44aa99", "#999933", "#6f5fd0", GREY];
const MARKERS = ["circle", "square", "diamond", "triangle-up", "x", "triangle-down"];

for (const { name, columns, rows, distinct, axis: title } of payload.plots) {
  figure(name, () => ({
    traces: columns.slice(1).map((column, line) => {
      const y = rows.map((row) => row[line + 1]);
      const isLevel = y.length > 2 && y.every((value) => value === y[0]);
      return {
        name: plain(column), x: rows.map((row) => row[0]), y,
        mode: rows.length > 40 || isLevel ? "lines" : "lines+markers", line: { width: 2, dash: isLevel ? "dash" : "solid" },
        marker: distinct ? { symbol: MARKERS[line % MARKERS.length] } : {},
      };
    }),
    layout: {
      height: typeof rows[0][0] === "string" ? 440 : 300, showlegend: columns.length > 2, legend: legendOnTop,
      colorway: distinct ? DISTINCT : SHADES, xaxis: axis(sentenceCase(columns[0])), yaxis: axis(title),
    },
    table: [columns, ...rows],
  }));
}
