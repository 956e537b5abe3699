// A recipe's tables that are drawn: the first column along x, and a line for each of the others.
"use strict";

for (const { name, columns, rows, axis: title } of payload.plots) {
  figure(name, () => ({
    traces: columns.slice(1).map((column, line) => ({
      name: plain(column), x: rows.map((row) => row[0]), y: rows.map((row) => row[line + 1]),
      mode: rows.length > 40 ? "lines" : "lines+markers", line: { width: 2 },
    })),
    layout: {
      height: typeof rows[0][0] === "string" ? 440 : 300, showlegend: columns.length > 2, legend: legendOnTop,
      colorway: ["#08304a", ACCENT, "#3f8fbd", "#7fb6d6", "#b5d5e8"], xaxis: axis(sentenceCase(columns[0])), yaxis: axis(title),
    },
    table: [columns, ...rows],
  }));
}
