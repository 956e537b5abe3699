// Each class in real units: its measures in every class, and curves over the gait cycle.
"use strict";

const profiled = payload.profiles;
const profileColour = (code) => (explainsAmount ? ["#9db7c9", "#4f8bb0", ACCENT].at(code - profiled.classes.length) : colours[code]);

figure("quartiles", ({ class: chosen = profiled.classes.length - 1 }, width) => {
  const names = profiled.classes, { measures } = summary.explanation.measures[names[chosen]];
  const rivals = measures.map(({ against }) => names.indexOf(against));
  const shown = names.length <= 8 ? places(names) : [...new Set([Number(chosen), ...rivals])];
  const rowHeight = 13, panelHeight = shown.length * rowHeight + 58, height = measures.length * panelHeight;
  const layout = { height, margin: { l: 4, r: 12, t: 0, b: 0 }, annotations: [] };
  const traces = [], table = [["measure", "unit", "role", "class", "lower quartile", "median", "upper quartile"]];
  const title = (text, y) => layout.annotations.push({ text: plain(text), xref: "paper", x: 0, xanchor: "left", yref: "paper", y, yanchor: "top", showarrow: false, font: { color: INK } });
  measures.forEach(({ name, unit, role, quartiles }, panel) => {
    const suffix = panel ? panel + 1 : "", top = 1 - panel / measures.length;
    title(nameAndUnit(shorten(sentenceCase(name), Math.floor(width / 6.9) - unit.length - 3), unit), top - 6 / height);
    layout[`xaxis${suffix}`] = axis("", { anchor: `y${suffix}`, tickfont: { size: 11 } });
    layout[`yaxis${suffix}`] = axis("", {
      anchor: `x${suffix}`, domain: [top - (panelHeight - 28) / height, top - 28 / height], range: [shown.length - 0.5, -0.5], showgrid: false,
      tickvals: places(shown), ticktext: shown.map((code) => plain(shortenAll(names, 16)[code])), tickfont: { size: 11 },
    });
    shown.forEach((code, row) => {
      const [low, median, high] = quartiles[names[code]], color = profileColour(code);
      if (median === null) return;
      traces.push({
        mode: "markers", x: [median], y: [row], xaxis: `x${suffix}`, yaxis: `y${suffix}`, marker: { color, size: code === Number(chosen) ? 11 : 7 },
        error_x: { symmetric: false, array: [high - median], arrayminus: [median - low], color, width: 0, thickness: 2 },
        hovertext: plain(`${names[code]}: ${brief(median)} ${unit} (${brief(low)} to ${brief(high)})`), hoverinfo: "text",
      });
    });
    names.forEach((other) => table.push([name, unit, role, other, ...quartiles[other]]));
  });
  return { traces, layout, table, about: ofExplainedTest };
});

// A class opens on the curve of its leading measure.
const cycleClass = document.querySelector("#cycle [name=class]"), cycleTrace = document.querySelector("#cycle [name=trace]");
const showLeadingCurve = () => (cycleTrace.value = profiled.curves.leading[cycleClass?.value ?? profiled.classes.length - 1]);
if (cycleTrace) showLeadingCurve();
cycleClass?.addEventListener("change", showLeadingCurve);

figure("cycle", ({ class: chosen = profiled.classes.length - 1, trace }) => {
  const names = profiled.classes, { percent, traces, means, spreads } = profiled.curves, { name, unit } = traces[trace];
  const edge = (sign) => means[chosen][trace].map((mean, place) => (mean === null ? null : mean + sign * spreads[chosen][trace][place]));
  const lines = shortenAll(names, 16).map((label, code) => ({
    mode: "lines", name: plain(label), x: percent, y: means[code][trace],
    line: { color: profileColour(code), width: code === Number(chosen) ? 3.5 : 1.4 }, hoverinfo: "x+y+name",
  }));
  return {
    traces: [...band(percent, edge(-1), edge(1), "rgba(137,150,161,.2)"), ...lines],
    layout: {
      height: 420 + 10 * Math.max(0, names.length - 12), showlegend: true, legend: { ...legendOnTop, maxheight: 0.5 },
      xaxis: axis("Gait cycle (%)", { range: [0, 100] }), yaxis: axis(withUnit(sentenceCase(name), unit)),
    },
    table: [
      ["class", "gait cycle (%)", nameAndUnit(name, unit), "sd"],
      ...names.flatMap((label, code) => percent.map((moment, place) => [label, moment, means[code][trace][place], spreads[code][trace][place]])),
    ],
    about: { class: null },
  };
});
