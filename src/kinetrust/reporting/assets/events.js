// The figures of events: found against false alarms, and each mistake beside its signal.
"use strict";

const [eventName, eventScores] = Object.entries(summary.events ?? {})[0] ?? [];

figure("trade-off", () => {
  const { curve, intervals, hours, sensitivity, false_alarms_per_hour: rate } = eventScores;
  // A logarithmic axis has no zero, so "none" stands at half a false alarm in all.
  const least = 0.5 / hours, at = (value) => Math.max(value ?? rate, least), percent = (share) => 100 * (share ?? sensitivity);
  const ticks = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300].filter((tick) => tick > 1.5 * least);
  const bar = { mode: "lines", line: { color: INK, width: 1.5 }, hoverinfo: "skip" };
  const tell = (x, y) => `${percentText(y ?? sensitivity)} found, with ${brief(x)} false alarms an hour`;
  const rows = curve.false_alarms_per_hour.map((x, point) => [x, curve.sensitivity[point]]);
  return {
    traces: [
      { mode: "lines", x: rows.map(([x]) => at(x)), y: rows.map(([, y]) => percent(y)), line: { color: ACCENT, width: 3 }, text: rows.map((row) => tell(...row)), hoverinfo: "text" },
      { ...bar, x: intervals.false_alarms_per_hour.map(at), y: [sensitivity, sensitivity].map(percent) },
      { ...bar, x: [rate, rate].map(at), y: intervals.sensitivity.map(percent) },
      { mode: "markers", x: [at(rate)], y: [percent(sensitivity)], marker: { color: INK, size: 11 }, text: tell(rate, sensitivity), hoverinfo: "text", cliponaxis: false },
    ],
    layout: {
      height: 340,
      xaxis: axis("False alarms an hour", { type: "log", tickvals: [least, ...ticks], ticktext: ["none", ...ticks.map(String)] }),
      yaxis: axis("Events found (%)", { range: [0, 102] }),
    },
    table: [["false alarms an hour", "share of events found"], ...rows],
    about: { ...ofHeadlineTest, event: eventName },
  };
});

const mistakeSelect = document.getElementById("mistake");
payload.mistakes.forEach(({ is_missed, during, subject, recording, span }, place) => {
  const kind = is_missed ? `Missed ${eventName}` : `False alarm during ${during}`;
  mistakeSelect.add(new Option(`${kind} · person ${subject}, ${recording}, ${withDecimals(span[0], 1)} s`, place));
});

const drawMistakeSignal = figure("mistake-signal", () => {
  const { traces: sources, shown, window, events, times, levels, threshold } = payload.mistakes[mistakeSelect.value];
  const { traces, layout, table } = signalPlot(sources, null, shown[0]);
  const below = 0.32, panel = sources.length + 1;
  for (const [name, { domain }] of Object.entries(layout)) if (name.startsWith("yaxis")) layout[name].domain = domain.map((edge) => below + (1 - below) * edge);
  const frame = ([x0, x1], look) => ({ type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, layer: "below", ...look });
  const score = { yaxis: `y${panel}`, showlegend: false };
  return {
    traces: [
      ...traces,
      { ...score, mode: "lines+markers", x: times, y: levels, line: { color: ACCENT, width: 2 }, marker: { size: 5 }, hoverinfo: "x+y" },
      { ...score, mode: "lines", x: shown, y: [threshold, threshold], line: { color: TOWARD, width: 1.5, dash: "dash" }, hoverinfo: "y" },
    ],
    layout: {
      ...layout,
      xaxis: { ...layout.xaxis, anchor: `y${panel}`, range: shown },
      [`yaxis${panel}`]: axis("Log-odds", { domain: [0, below - 0.06] }),
      shapes: [
        ...events.map((span) => frame(span, { fillcolor: colours[classes.indexOf(eventName)], opacity: 0.16, line: { width: 0 } })),
        frame(window, { line: { color: SOFT, width: 1, dash: "dot" } }),
      ],
    },
    table: [...table, ...times.map((time, place) => ["log-odds", "", time, levels[place], ""])],
    about: ofHeadlineTest,
  };
});

const drawMistakeForce = figure("mistake-force", (_, width) => {
  const { force } = payload.mistakes[mistakeSelect.value];
  return force ? forcePlot(force, classes, width) : { traces: [], layout: namedRows(["This window was not explained."], width), table: [] };
});

function showMistake(step) {
  stepMenu(mistakeSelect, step);
  drawMistakeSignal();
  drawMistakeForce();
}
mistakeSelect?.addEventListener("change", () => showMistake(0));
document.querySelectorAll("[data-mistake]").forEach((button) => button.addEventListener("click", () => showMistake(Number(button.dataset.mistake))));
