// Recordings as they were read: their signal with labels and gaps, and a skeleton's poses.
"use strict";

const recordingSelect = document.getElementById("recording");
const chosen = () => payload.recordings[recordingSelect.value];
const AXIS_COLOURS = { x: "#0072b2", y: "#d55e00", z: "#009e73" }, PANELS = 3;
const orNull = (value) => (Number.isNaN(value) ? null : value);

const drawSignal = figure("signal", ({ view, sources: page = 0 }) => {
  const recording = chosen(), { times, values } = recording[view], { at } = unpack(values);
  const sources = recording.sources.slice(PANELS * page, PANELS * page + PANELS);
  const [first, last] = [times[0], times.at(-1)], [unit, size] = timeUnit(last - first);
  const x = times.map((time) => time / size), titles = sources.map(({ name, unit }) => `${name} (${unit || "unit unknown"})`);
  const lines = sources.flatMap(({ axes }, panel) => Object.entries(axes).map(([name, row]) => ({
    x, y: at(row).map(orNull), yaxis: `y${panel + 1}`, name, legendgroup: name, showlegend: Boolean(name) && panel === 0,
    mode: "lines", line: { color: AXIS_COLOURS[name] ?? INK, width: 1.2 }, meta: `${titles[panel]} ${name}`.trim(),
    hovertemplate: `%{x:.4~r} ${unit}: %{y:.4~r}<extra></extra>`,
  })));
  const inView = ([start, stop]) => start < last && stop > first;
  const spans = recording.spans.filter(inView), gaps = recording.gaps.filter(inView), unworn = recording.unworn.filter(inView);
  const shade = ([start, stop], fillcolor, opacity, y0 = 0) => (
    { type: "rect", x0: start / size, x1: stop / size, yref: "paper", y0, y1: 1, fillcolor, opacity, line: { width: 0 }, layer: "below" });
  const band = (stretch, colour, opacity) => [shade(stretch, colour, opacity), shade(stretch, colour, 1, 0.975)];
  const key = (name, color) => ({ x: [null], y: [null], mode: "markers", name: plain(name), marker: { symbol: "square", size: 12, color } });
  const keys = [...new Set(spans.map((span) => span[2]))].map((code) => key(shortenAll(classes, 30)[code], colours[code]));
  const panels = places(titles).map((panel) => [
    `yaxis${panel + 1}`,
    axis(plain(shortenAll(titles, 28)[panel]), { domain: [0.96 * (1 - (panel + 0.92) / titles.length), 0.96 * (1 - panel / titles.length)] }),
  ]);
  return {
    traces: [...lines, ...keys, ...(gaps.length ? [key("gap", GREY)] : []), ...(unworn.length ? [key("not worn", INK)] : [])],
    layout: {
      height: 120 + 190 * titles.length, showlegend: true, legend: legendOnTop, ...Object.fromEntries(panels),
      xaxis: axis(`Time since the recording began (${unit})`, { range: [first / size, last / size], anchor: `y${titles.length}` }),
      shapes: [
        ...spans.flatMap((span) => band(span, colours[span[2]], 0.12)),
        ...gaps.map((gap) => shade(gap, GREY, 0.45)),
        ...unworn.flatMap((stretch) => band(stretch, INK, 0.2)),
      ],
    },
    table: [["time (s)", ...lines.map((line) => line.meta)], ...times.map((time, i) => [time, ...lines.map((line) => line.y[i])])],
    about: { recording: recordingSelect.selectedOptions[0].text },
  };
});

const drawPoses = figure("poses", ({ plane }) => {
  const { shape: [nPoses, nValues], at } = unpack(chosen().poses), { joints, limbs } = payload, nAxes = nValues / joints.length;
  const poses = places([...Array(nPoses)]).map((pose) => [...plane].map((axis) => at(pose).filter((_, i) => i % nAxes === Number(axis))));
  const ranges = poses.map(([across]) => [Math.min, Math.max].map((end) => end(...across.filter(Number.isFinite))));
  const room = 1.3 * Math.max(...ranges.map(([low, high]) => high - low), ...poses.map(([, up]) => 0.4 * (Math.max(...up) - Math.min(...up)) || 0));
  const traces = poses.flatMap(([across, y], pose) => {
    const x = across.map((value) => value - sum(ranges[pose]) / 2 + pose * room), bones = (values) => limbs.flatMap(([a, b]) => [values[a], values[b], NaN]).map(orNull);
    return [
      { x: bones(x), y: bones(y), mode: "lines", line: { color: GREY, width: 2 }, hoverinfo: "skip" },
      { x: x.map(orNull), y: y.map(orNull), mode: "markers", marker: { color: ACCENT, size: 5 }, hovertext: joints.map(plain), hoverinfo: "text" },
    ];
  });
  const names = [...plane].map((axis) => "xyz"[axis]);
  return {
    traces,
    layout: { height: 320, xaxis: axis(names[0], { showticklabels: false, showgrid: false }), yaxis: axis(names[1], { scaleanchor: "x" }) },
    table: [["frame", "joint", ...names], ...poses.flatMap(([x, y], pose) => joints.map((joint, i) => [pose + 1, joint, orNull(x[i]), orNull(y[i])]))],
    about: { recording: recordingSelect.selectedOptions[0].text },
  };
});

recordingSelect?.addEventListener("change", () => (drawSignal(), drawPoses()));
