// What every figure shares: its look, its controls, and saving it as SVG or CSV.
"use strict";

const payload = JSON.parse(document.getElementById("payload").textContent);
const { summary, colours } = payload;
const classes = summary.model.classes;

const INK = "#17232e", SOFT = "#55636f", LINE = "#e6ebef", ACCENT = "#0b5d8a", GREY = "#8996a1";
const TOWARD = "#c8403a", AGAINST = "#2f74b5", INFLATED = "#b97a00";

// Plotly reads some HTML in its texts, so names from users' files go through this.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const sentenceCase = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const places = (items) => items.map((_, place) => place);
const brief = (value) => Number(value.toPrecision(3)).toString().replace("-", "−");

// An array from `packed`. `at(i, j)` gives the numbers under those first indices, laid flat.
function unpack({ kind, shape, scale, data }) {
  const text = atob(data), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stored = new { int8: Int8Array, int16: Int16Array, float32: Float32Array }[kind](bytes.buffer);
  const at = (...indices) => {
    const size = shape.slice(indices.length).reduce((a, b) => a * b, 1);
    const first = size * indices.reduce((flat, index, depth) => flat * shape[depth] + Number(index), 0);
    return Array.from(stored.subarray(first, first + size), (value) => value * scale);
  };
  return { shape, at };
}

const largestSize = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;

function axis(title, more = {}) {
  const look = { gridcolor: LINE, zeroline: false, fixedrange: true, automargin: true };
  return { ...look, title: { text: title, font: { size: 12, color: SOFT }, standoff: 8 }, ...more };
}

// Rows whose names stand above them, where a long name fits even on a phone.
function namedRows(names, width, rowHeight = 44) {
  return {
    height: names.length * rowHeight + 64,
    yaxis: { visible: false, fixedrange: true, range: [names.length - 0.55, -0.75] },
    annotations: names.map((name, row) => ({
      text: plain(shorten(name, Math.floor(width / 6.9))),
      xref: "paper", x: 0, xanchor: "left", y: row - 0.2, yanchor: "bottom",
      showarrow: false, borderpad: 0, bgcolor: "rgba(255,255,255,.85)", font: { color: INK },
    })),
  };
}

function band(x, low, high, fillcolor) {
  const edge = { x, mode: "lines", line: { width: 0 }, showlegend: false, hoverinfo: "skip" };
  return [{ ...edge, y: low }, { ...edge, y: high, fill: "tonexty", fillcolor }];
}

const legendOnTop = { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal", itemclick: false, itemdoubleclick: false };

function download(name, type, content) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10000);
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet would run text that starts like a formula.
  const isFormula = /^\s*[=+\-@]|^[\t\r]/.test(value) && !/^[+-]?\d+(\.\d+)?$/.test(value);
  return `"${isFormula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function downloadTable(name, table) {
  const lines = table.map((row) => row.map(csvCell).join(","));
  download(`${name}.csv`, "text/csv", `\ufeff${lines.join("\r\n")}\r\n`);
}

// `build(choices, width)` gives the traces, the layout and the table behind them.
// The result redraws the figure; it does nothing if this report has no such figure.
function figure(id, build) {
  const element = document.getElementById(id);
  if (!element) return () => {};
  const plot = element.querySelector(".plot");
  const selects = [...element.querySelectorAll("select")];
  let table, width;

  function draw() {
    width = plot.clientWidth;
    // A hidden figure is drawn once it shows.
    if (!width) return;
    const built = build(Object.fromEntries(selects.map(({ name, value }) => [name, value])), width);
    table = built.table;
    const layout = {
      width,
      font: { family: getComputedStyle(document.body).fontFamily, size: 12.5, color: SOFT },
      margin: { l: 4, r: 12, t: 10, b: 44 },
      hovermode: "closest",
      hoverlabel: { bgcolor: "#fff", bordercolor: GREY, font: { color: INK } },
      dragmode: false,
      showlegend: false,
      ...built.layout,
    };
    Plotly.react(plot, built.traces, layout, { displayModeBar: false, showTips: false });
  }

  selects.forEach((select) => select.addEventListener("change", draw));
  element.querySelector("[data-save=csv]").addEventListener("click", () => downloadTable(id, table));
  element.querySelector("[data-save=svg]").addEventListener("click", async () => {
    const url = await Plotly.toImage(plot, { format: "svg", width, height: plot.layout.height });
    download(`${id}.svg`, "image/svg+xml", decodeURIComponent(url.slice(url.indexOf(",") + 1)));
  });
  draw();
  new ResizeObserver(() => plot.clientWidth !== width && requestAnimationFrame(draw)).observe(plot);
  return draw;
}

document.getElementById("copy")?.addEventListener("click", async ({ target }) => {
  const text = document.getElementById("methods-text");
  getSelection().selectAllChildren(text);
  try {
    await navigator.clipboard.writeText(text.textContent);
    target.textContent = "Copied";
  } catch {
    target.textContent = "Selected: now copy";
  }
});
