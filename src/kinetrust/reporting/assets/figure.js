// What every figure shares: its look, its controls, and saving it as SVG or CSV.
"use strict";

const payload = JSON.parse(document.getElementById("payload").textContent);
const { summary, colours } = payload;
const classes = summary.model.classes;

const INK = "#17232e", SOFT = "#55636f", LINE = "#e6ebef", ACCENT = "#0b5d8a", GREY = "#8996a1";
const TOWARD = "#c8403a", AGAINST = "#2f74b5", INFLATED = "#b97a00";

// Plotly reads some HTML in its texts, so names from users' files go through this.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const sentenceCase = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const places = (items) => items.map((_, place) => place);
const asPercents = (shares) => shares.map((share) => 100 * share);
const within = (value, low, high) => Math.max(low, Math.min(high, value));

// `actions` maps a key's name to what it does.
function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (!actions[event.key] || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

// `zoom(factor, event)` follows the wheel with Ctrl, which is also how a pinch on a touchpad comes.
// The wheel alone scrolls the page.
function onWheelZoom(element, zoom) {
  element.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(-within(event.deltaY * (event.deltaMode ? 30 : 1), -150, 150) / 200), event);
  }, { passive: false });
}

// Goes on from a menu's last choice to its first.
const stepMenu = (select, step) => (select.selectedIndex = (select.selectedIndex + step + select.length) % select.length);

// The name and the seconds of the unit in which to draw this long a signal.
const timeUnit = (seconds) => [["days", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= 3 * size) ?? ["s", 1];

// A name's end often says as much as its start, so the middle gives way.
function shorten(text, length) {
  if (text.length <= length) return text;
  const tail = Math.floor((length - 1) / 2.5);
  const [start, end] = [text.slice(0, length - 1 - tail), text.slice(text.length - tail)];
  // Where there is room, no word is cut.
  return length < 30 ? `${start}…${end}` : `${start.replace(/ \S{1,9}$/, " ")}…${end.replace(/^\S{1,9} /, " ")}`;
}

// Names that would come out alike keep the part where they differ, and failing that get a number.
function shortenAll(names, length) {
  const alike = (texts, place) => names.filter((name, other) => texts[other] === texts[place] && name !== names[place]);
  const cut = names.map((name) => shorten(name, length)), head = Math.floor(length / 4);
  const apart = names.map((name, place) => {
    const others = alike(cut, place);
    if (!others.length) return cut[place];
    const differs = name.split("").findIndex((letter, i) => others.some((other) => other[i] !== letter));
    const from = Math.max(head, name.slice(0, differs).search(/[^\s_\-/.]{0,3}$/));
    return `${name.slice(0, head)}…${shorten(name.slice(from), length - head - 1)}`;
  });
  return apart.map((text, place) => (alike(apart, place).length ? `${shorten(text, length - 4)} (${place + 1})` : text));
}

// Python wrote the page's other numbers. It rounds a float's exact value, and a tie to the even digit.
const numberFormats = {};
function roundedAsPython(value, digits) {
  const options = { ...digits, roundingMode: "halfEven", useGrouping: false };
  return (numberFormats[JSON.stringify(digits)] ??= new Intl.NumberFormat("en", options)).format(value.toPrecision(60));
}
const withDecimals = (value, n) => roundedAsPython(value, { minimumFractionDigits: n, maximumFractionDigits: n });
const percentText = (share, decimals = 1) => `${withDecimals(100 * share, decimals)}%`;
function brief(value) {
  const rounded = Number(roundedAsPython(value, { maximumSignificantDigits: 3 }));
  return (Math.abs(rounded) >= 1000 ? rounded.toLocaleString("en") : String(rounded)).replace("-", "−");
}

// Drops the digits that are finer than a value's `step`.
function toStep(value, step) {
  const factor = 10 ** Math.max(0, Math.ceil(-Math.log10(step || 1)) + 1);
  return Math.round(value * factor) / factor;
}

// An array from `packed`. `at(i, j)` gives the numbers under those first indices, laid flat.
function unpack({ kind, shape, scale, data }) {
  const text = atob(data), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stored = new { int8: Int8Array, int16: Int16Array, float32: Float32Array }[kind](bytes.buffer);
  const restore = kind === "float32" ? (value) => Number(value.toPrecision(7)) : (value) => toStep(value * scale, scale);
  const at = (...indices) => {
    const size = shape.slice(indices.length).reduce((a, b) => a * b, 1);
    const first = size * indices.reduce((flat, index, depth) => flat * shape[depth] + Number(index), 0);
    return Array.from(stored.subarray(first, first + size), restore);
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
    annotations: shortenAll(names, Math.floor(width / 6.9)).map((name, row) => ({
      text: plain(name),
      xref: "paper", x: 0, xanchor: "left", y: row - 0.2, yanchor: "bottom",
      showarrow: false, borderpad: 0, bgcolor: "rgba(255,255,255,.85)", font: { color: INK },
    })),
  };
}

function band(x, low, high, fillcolor) {
  const edge = { x, mode: "lines", line: { width: 0 }, showlegend: false, hoverinfo: "skip" };
  return [{ ...edge, y: low }, { ...edge, y: high, fill: "tonexty", fillcolor }];
}

const legendOnTop = { orientation: "h", x: 0, y: 1, yanchor: "bottom", bgcolor: "rgba(0,0,0,0)", traceorder: "normal", itemclick: false, itemdoubleclick: false };

function download(name, type, content) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10000);
}

function csvCell(value) {
  if (typeof value === "number") {
    // A sum such as 0.1 + 0.2 misses its short form by a rounding error. A score keeps every digit.
    const short = Number(value.toPrecision(10));
    return Number.isNaN(value) ? "" : Math.abs(short - value) < 1e-14 * Math.abs(value) ? short : value;
  }
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet would run text that starts like a formula.
  const isFormula = /^\s*[=+\-@]|^[\t\r]/.test(value) && !/^[+-]?\d+(\.\d+)?$/.test(value);
  return `"${isFormula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

// What a figure shows: its title, the choices in its menus and its example's, and `about`.
// That adds entries such as the test and the unit, and with null takes a menu's away.
function describeFigure(element, about) {
  const menus = [...(element.closest(".example")?.querySelectorAll(":scope > .controls select") ?? []), ...element.querySelectorAll("select")];
  const choices = menus.map((menu) => [menu.labels[0]?.firstChild.textContent.trim().toLowerCase() || menu.name, menu.selectedOptions[0]?.text]);
  const entries = { figure: element.querySelector("h3").textContent, ...Object.fromEntries(choices), ...about };
  return Object.entries(entries).filter(([, text]) => text);
}

function fileName(element, description, suffix) {
  const words = description.slice(1).map(([, text]) => text).join(" ").toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  return `${[element.id, ...words].join("-").slice(0, 80)}.${suffix}`;
}

// The description fills the last columns of every row, so the file stays one plain table.
function saveTable(element, [head, ...rows], about) {
  const description = describeFigure(element, about);
  const keys = description.map(([key]) => (head?.includes(key) ? `chosen ${key}` : key)), texts = description.map(([, text]) => text);
  const lines = [[...(head ?? []), ...keys], ...rows.map((row) => [...row, ...texts])].map((row) => row.map(csvCell).join(","));
  download(fileName(element, description, "csv"), "text/csv", `\ufeff${lines.join("\r\n")}\r\n`);
}

// The lines above a saved picture.
const HEADING_LINE = 18;
function headingLines(description, width) {
  const fitting = new RegExp(`\\S.{0,${Math.floor(width / 7)}}(?=\\s|$)|\\S{1,${Math.floor(width / 7)}}`, "g");
  return description.flatMap(([key, text], line) => (line ? `${sentenceCase(key)}: ${text}` : text).match(fitting) ?? []);
}

async function plotlySvg(plot) {
  const { width, height } = plot.layout, url = await Plotly.toImage(plot, { format: "svg", width, height });
  return { width, height, svg: decodeURIComponent(url.slice(url.indexOf(",") + 1)) };
}

function saveSvg(element, { width, height, svg }, about) {
  const description = describeFigure(element, about);
  const lines = headingLines(description, width), top = HEADING_LINE * (lines.length + 0.5);
  const heading = lines.map((line, row) => `<text x="4" y="${HEADING_LINE * (row + 1)}" fill="${row ? SOFT : INK}" font-weight="${row ? 400 : 700}">${plain(line)}</text>`);
  download(fileName(element, description, "svg"), "image/svg+xml", [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height + top}" font-family="sans-serif" font-size="12.5">`,
    '<rect width="100%" height="100%" fill="#fff"/>', ...heading,
    `<g transform="translate(0 ${top})">${svg}</g></svg>`,
  ].join("\n"));
}

// A figure's `about`, where it shows the test that the page leads with.
const ofHeadlineTest = { test: payload.protocols?.[payload.headline] };

// `build(choices, width)` gives the traces, the layout, the table behind them, and any `about`.
// A figure that draws itself gives a `drawing` in place of the first two: its width, height and svg.
// The result redraws the figure; it does nothing if this report has no such figure.
function figure(id, build) {
  const element = document.getElementById(id);
  if (!element) return () => {};
  const plot = element.querySelector(".plot");
  const selects = [...element.querySelectorAll("select")];
  let built, width;

  function draw() {
    width = plot.clientWidth;
    // A hidden figure is drawn once it shows.
    if (!width) return;
    built = build(Object.fromEntries(selects.map(({ name, value }) => [name, value])), width);
    if (built.drawing) {
      plot.innerHTML = built.drawing.svg;
      return;
    }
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
  element.querySelector("[data-save=csv]").addEventListener("click", () => saveTable(element, built.table, built.about));
  element.querySelector("[data-save=svg]").addEventListener("click", async () => saveSvg(element, built.drawing ?? (await plotlySvg(plot)), built.about));
  addEventListener("relayout", () => plot.clientWidth !== width && draw());
  draw();
  new ResizeObserver(() => plot.clientWidth !== width && requestAnimationFrame(draw)).observe(plot);
  return draw;
}
