// The figures of the second question: importance, the beeswarm, and one decision with its signal.
"use strict";

const views = payload.explanation;
const pushUnit = (views ?? payload.shift)?.unit;
// An amount is explained as the only output, and its figures have no choice of class.
const explainsAmount = (views ?? payload.shift)?.is_amount;
const outputNames = explainsAmount ? ["the estimate"] : classes;
const ofExplainedTest = { test: payload.protocols[views?.protocol] }, ofPushes = { ...ofExplainedTest, unit: pushUnit };
// Beyond this many classes, a bar is not divided among them.
const MOST_STACKED = 30;

figure("importance", ({ by, class: chosen = 0 }, width) => {
  const { names, values, parts } = views.bars[by];
  const codes = chosen === "" ? places(classes) : [Number(chosen)];
  const part = (row, code) => (chosen === "" ? parts : values)[row][code];
  const total = (row) => sum(codes.map((code) => part(row, code)));
  const ranked = places(names).sort((a, b) => total(b) - total(a)), rows = ranked.slice(0, 12);
  const layout = namedRows(rows.map((row) => names[row]), width, 42);
  const labels = shortenAll(outputNames, width < 420 ? 15 : 24), isShare = chosen === "";
  const series = codes.length > MOST_STACKED ? [{ name: "All classes", colour: ACCENT, of: total }]
    : codes.map((code) => ({ name: outputNames[code], label: labels[code], colour: colours[code], of: (row) => part(row, code) }));
  const showlegend = !explainsAmount && codes.length <= MOST_STACKED;
  const entryWidth = 48 + 8 * Math.max(...labels.map((label) => label.length));
  const legendHeight = 12 + 20 * Math.ceil(codes.length / Math.max(1, Math.floor(width / entryWidth)));
  const split = isShare ? codes : [];
  return {
    traces: series.map(({ name, label = name, colour, of }) => ({
      type: "bar", orientation: "h", name: plain(label), width: 0.38, y: places(rows), x: rows.map(of),
      marker: { color: colour, line: { color: "#fff", width: 0.5 } },
      hovertext: rows.map((row) => `${plain(name)}: ${brief(of(row))}${isShare ? "%" : ""}`), hoverinfo: "text",
    })),
    layout: {
      ...layout, height: layout.height + showlegend * legendHeight, barmode: "stack", showlegend,
      legend: { ...legendOnTop, font: { size: 11.5 }, maxheight: 700 },
      xaxis: axis(isShare ? "Share of the evidence (%)" : `Mean |SHAP| (${plain(pushUnit)})`, { rangemode: "nonnegative" }),
    },
    table: [
      [by, isShare ? "share (%)" : "mean |SHAP|", ...split.map((code) => classes[code])],
      ...ranked.map((row) => [names[row], total(row), ...split.map((code) => part(row, code))]),
    ],
    about: isShare ? { ...ofExplainedTest, unit: "% of the evidence" } : ofPushes,
  };
});

// Dots that would cover each other step up and down in turn.
function swarmOffsets(values, binWidth) {
  const stacks = new Map();
  const levels = values.map((value) => {
    const bin = Math.round(value / binWidth), height = stacks.get(bin) ?? 0;
    stacks.set(bin, height + 1);
    return Math.ceil(height / 2) * (height % 2 ? 1 : -1);
  });
  const step = Math.min(0.05, 0.22 / Math.max(1, ...levels));
  return levels.map((level) => 0.08 + level * step);
}

function swarmPlot(rows, chosen, width) {
  const all = rows.flatMap((row) => row.values);
  const binWidth = (Math.max(...all) - Math.min(...all) || 1) / (width / 6);
  const scale = {
    cmin: 0, cmax: 100, colorscale: [[0, AGAINST], [0.5, "#c9c4d0"], [1, TOWARD]],
    colorbar: {
      orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom", len: 220, lenmode: "pixels", thickness: 8, outlinewidth: 0,
      tickvals: [20, 80], ticktext: ["low value", "high value"], ticks: "",
    },
  };
  const names = rows.length ? rows.map((row) => row.name) : ["The model never came close to choosing this class."];
  const layout = namedRows(names, width, 58);
  return {
    traces: rows.map(({ values, ranks }, row) => ({
      mode: "markers", x: values, y: swarmOffsets(values, binWidth).map((offset) => row + offset),
      marker: { size: 4.5, opacity: 0.85, ...(ranks ? { color: ranks, coloraxis: "coloraxis" } : { color: colours[chosen] }) },
      hovertext: values.map((value) => `${plain(names[row])}: ${brief(value)}`), hoverinfo: "text",
    })),
    layout: {
      ...layout, height: layout.height + 40, coloraxis: scale,
      xaxis: axis(`Push ${explainsAmount ? "on" : "toward"} ${plain(shortenAll(outputNames, width < 420 ? 18 : 30)[chosen])} (SHAP, ${plain(pushUnit)})`, { zeroline: true, zerolinecolor: "#c3ccd4" }),
    },
    table: [
      ["feature", "shap", "percentile of the feature's value"],
      ...rows.flatMap(({ name, values, ranks }) => values.map((value, dot) => [name, value, ranks?.[dot]])),
    ],
    about: ofPushes,
  };
}

figure("beeswarm", ({ class: chosen = 0 }, width) => swarmPlot(views.swarms[chosen], chosen, width));

// Dots on a signal where its samples push hardest. `pushes` may be finer or coarser than `y`.
function pushDots(y, step_s, pushes, largest, yaxis) {
  const place = (sample) => (sample * pushes.length) / y.length;
  const own = y.map((_, sample) => pushes.slice(Math.floor(place(sample)), Math.ceil(place(sample + 1)))).map((near) => sum(near) / near.length);
  const shown = places(own).filter((sample) => Math.abs(own[sample]) > 0.08 * largest);
  return {
    mode: "markers", x: shown.map((sample) => sample * step_s), y: shown.map((sample) => y[sample]), yaxis, showlegend: false,
    marker: { size: shown.map((sample) => 13 * Math.sqrt(Math.abs(own[sample]) / largest)), color: shown.map((sample) => (own[sample] > 0 ? TOWARD : AGAINST)), opacity: 0.6, line: { width: 0 } },
    hovertext: shown.map((sample) => `push ${brief(own[sample])}`), hoverinfo: "text",
  };
}

const exampleSelect = document.getElementById("example");
const windowName = ({ window, subject, recording, start }) => [`window ${window}`, `person ${subject}`, recording, start].filter(Boolean).join(", ");
views?.examples.forEach(({ where, label, predicted }, place) => {
  const outcome = explainsAmount ? `${brief(label)}, estimated as ${brief(predicted)}`
    : label === predicted ? `✓ ${classes[label]}` : `✗ ${classes[label]} taken for ${classes[predicted]}`;
  exampleSelect.add(new Option(`${outcome} · ${windowName(where)}`, place));
});

function arrow(from, to, row, tip, text) {
  const point = Math.sign(to - from) * Math.min(tip, Math.abs(to - from)), half = 0.17;
  return {
    mode: "lines", fill: "toself", fillcolor: to > from ? TOWARD : AGAINST, line: { color: "#fff", width: 0.6 },
    x: [from, to - point, to, to - point, from, from], y: [-half, -half, 0, half, half, -half].map((y) => row + y),
    text: plain(text), hoveron: "fills", hoverinfo: "text",
  };
}

function forcePlot({ base, names, pushes, predicted, rival }, classes, width) {
  const output = base + sum(pushes);
  const labels = names.map((name, row) => `${pushes[row] < 0 ? "" : "+"}${brief(pushes[row])}  ${name}`);
  // In the first row the two sides meet at the output; the rows below take them one at a time.
  const reach = { toward: output, against: output };
  const meeting = pushes.map((push) => {
    const side = push > 0 ? "toward" : "against";
    reach[side] -= push;
    return [reach[side], reach[side] + push];
  });
  const steps = pushes.map((push, row) => [0, push].map((end) => base + sum(pushes.slice(0, row)) + end));
  const ends = [...meeting, ...steps].flat(), tip = (Math.max(...ends) - Math.min(...ends)) * (6 / width);
  const rule = (x, dash) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, layer: "below", line: { color: "#aab4bd", width: 1, dash } });
  const named = (code) => plain(shortenAll(classes, width < 420 ? 13 : 18)[code]);
  const title = explainsAmount ? `Estimate (${plain(pushUnit)})`
    : rival === null ? `Probability of ${named(predicted)}` : `${sentenceCase(pushUnit)} of ${named(predicted)} ${pushUnit === "probability" ? "minus" : "against"} ${named(rival)}`;
  return {
    traces: [
      ...meeting.map(([from, to], row) => arrow(from, to, 0, tip, labels[row])),
      ...steps.map(([from, to], row) => arrow(from, to, row + 1, tip, labels[row])),
    ],
    layout: {
      ...namedRows([`From ${brief(base)} on average to ${brief(output)} here`, ...labels], width, 42),
      shapes: [rule(base, "dot"), rule(output, "solid")],
      xaxis: axis(title, { showgrid: false }),
    },
    table: [["part", "value"], ["average training window", base], ...names.map((name, row) => [name, pushes[row]]), ["this window", output]],
    about: { ...ofPushes, ...(explainsAmount ? {} : { toward: classes[predicted], against: classes[rival] }) },
  };
}

const drawForce = figure("force", (_, width) => forcePlot(views.examples[exampleSelect.value], classes, width));

// One panel a source. `pushesOf(track)` gives a channel's SHAP values in time, where there are any.
// With `start_s`, the axis is the recording's own, in seconds.
function signalPlot(sources, pushesOf, start_s) {
  const largest = pushesOf && largestSize(sources.flatMap(({ tracks }) => tracks.flatMap((track) => pushesOf(track))));
  const looks = { x: { color: INK }, y: { color: "#a3b1bd" }, z: { color: "#8e5fc4" }, "": { color: INK } };
  const length_s = Math.max(0, ...sources.map(({ step_s, axes }) => step_s * Object.values(axes)[0].length));
  const x0 = start_s ?? 0, [axisUnit, size_s] = timeUnit(start_s === undefined ? length_s : 0);
  const layout = { height: 442, showlegend: true, legend: legendOnTop, xaxis: axis(`Time (${axisUnit})`, { anchor: `y${sources.length > 1 ? sources.length : ""}` }) };
  const traces = [], table = [["source", "axis", "time_s", "value", "unit"]];
  const names = shortenAll(sources.map(({ name }) => sentenceCase(name)), 20);
  sources.forEach(({ name, unit, step_s, axes, tracks }, panel) => {
    const suffix = panel ? panel + 1 : "", share = 1 / sources.length;
    const title = plain(names[panel] + (unit ? `${sources.length > 2 ? "\n" : " "}(${unit})` : "")).replace("\n", "<br>");
    layout[`yaxis${suffix}`] = axis(title, { domain: [1 - (panel + 1) * share + (panel + 1 < sources.length ? 0.06 : 0), 1 - panel * share].map((edge) => Math.max(0, edge)) });
    for (const [place, [direction, y]] of Object.entries(axes).entries()) {
      if (pushesOf) traces.push(pushDots(y, step_s / size_s, pushesOf(tracks[place]), largest, `y${suffix}`));
      traces.push({ mode: "lines", name: direction, y, x0, dx: step_s / size_s, yaxis: `y${suffix}`, line: { ...looks[direction], width: 1.5 }, showlegend: !panel && !!direction, hoverinfo: "x+y" });
      y.forEach((value, sample) => table.push([name, direction, Number((x0 + sample * step_s).toFixed(6)), value, unit]));
    }
  });
  return { traces, layout, table };
}

const drawSignal = figure("signal", () => {
  const { traces, course } = views.examples[exampleSelect.value], pushes = course && unpack(course);
  return signalPlot(traces, pushes && ((track) => pushes.at(0, track)));
});

const exampleViews = [drawForce, drawSignal];
function showExample(step) {
  stepMenu(exampleSelect, step);
  exampleViews.forEach((draw) => draw());
}
exampleSelect?.addEventListener("change", () => showExample(0));
document.getElementById("previous")?.addEventListener("click", () => showExample(-1));
document.getElementById("next")?.addEventListener("click", () => showExample(1));
