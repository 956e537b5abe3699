// One recording's amounts over time, with their prediction interval.
"use strict";

const { name: amountName, reach, grades } = payload;

// Runs of touching windows that have an answer. With more windows than pixels, neighbours are averaged.
function answeredRuns({ start, end, amount }, rows, shortest) {
  const found = [];
  let step = null;
  for (const row of rows) {
    if (amount[row] === null) continue;
    if (!step || start[row] - step.end > Math.max(shortest, 0.002)) found.push([]);
    if (!found.at(-1).length || step.end - step.start >= shortest) found.at(-1).push((step = { start: start[row], total: 0, count: 0 }));
    Object.assign(step, { end: end[row], total: step.total + amount[row], count: step.count + 1 });
  }
  return found;
}

figure("bouts", ({ recording: chosen, stretch }, width) => {
  const recording = recordings[chosen], { start, end, amount, reasons } = recording, { title, type, at, tell } = clockOf(recording);
  const [from, to] = stretch ? stretch.split(" ").map(Number) : [start[0], end.at(-1)];
  const rows = places(start).filter((row) => end[row] > from && start[row] < to), crowded = rows.length > width;
  const found = answeredRuns(recording, rows, crowded ? (2 * (to - from)) / width : 0), steps = found.flat();
  const mean = ({ total, count }) => total / count, times = (run) => run.flatMap((step) => [at(step.start), at(step.end)]);
  const levels = (run, shift) => run.flatMap((step) => Array(2).fill(mean(step) + shift));
  const outline = { x: found.flatMap((run) => [...times(run), ...times(run).reverse(), null]), y: found.flatMap((run) => [...levels(run, reach), ...levels(run, -reach).reverse(), null]) };
  const absent = rows.filter((row) => amount[row] === null);
  const describe = (step) => `<b>${brief(mean(step))}</b>${reach === null ? "" : ` (${brief(mean(step) - reach)} to ${brief(mean(step) + reach)})`}<br>${tell(step.start)} to ${tell(step.end)}`;
  document.querySelector("#bouts figcaption").textContent = [
    crowded ? "The line joins means of neighbouring windows; show a shorter stretch to see each." : "The line is each window’s estimate.",
    reach === null ? "" : "The band is a window’s prediction interval.",
    absent.length ? "Grey marks below have no answer." : "",
    "Blank stretches are gaps.",
  ].join(" ");
  const marks = absent.flatMap((row) => [at(start[row]), at(Math.max(end[row], start[row] + (to - from) / width)), null]);
  return {
    traces: [
      ...(reach === null ? [] : [{ ...outline, mode: "lines", line: { width: 0 }, fill: "toself", fillcolor: "rgba(11,93,138,.14)", hoverinfo: "skip" }]),
      { mode: "lines", x: found.flatMap((run) => [...times(run), null]), y: found.flatMap((run) => [...levels(run, 0), null]), line: { color: ACCENT, width: 2 }, hoverinfo: "skip" },
      { mode: "markers", marker: { opacity: 0 }, x: steps.map((step) => at((step.start + step.end) / 2)), y: steps.map(mean), text: steps.map(describe), hoverinfo: "text" },
      { mode: "lines", yaxis: "y2", x: marks, y: marks.map(() => 0), line: { color: GREY, width: 8 }, hoverinfo: "skip" },
    ],
    layout: {
      height: 340, hoverdistance: 60,
      xaxis: axis(title, { type, range: [at(from), at(to)], anchor: "y2" }),
      yaxis: axis(plain(amountName), { domain: [0.05, 1], ...(grades.length && { tickvals: grades.map(([, number]) => number), ticktext: grades.map(([name]) => plain(name)) }) }),
      yaxis2: { domain: [0, 0.04], visible: false, fixedrange: true },
    },
    table: [["start", "end", "amount", "reason"], ...rows.map((row) => [start[row], end[row], amount[row], reasons[row]])],
  };
});
