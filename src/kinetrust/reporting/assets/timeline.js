// The figures of a timeline, and the choice of what they show.
"use strict";

const boutFigure = document.getElementById("bouts"), boutPlot = boutFigure.querySelector(".plot");
const [recordingSelect, daySelect, viewInput] = boutFigure.querySelectorAll("select, input");
const SHORTEST_RANGE = inTime ? 100 : SECOND, RECORDINGS_A_PAGE = 12;

// `day` is a place among the `days`, and `range` two times of day. Null is all.
let view, days, shown, timeline;
const rowsInView = () => (view.day === null ? days : [days[view.day]]);

function setView(changes) {
  const recording = changes.recording ?? view.recording;
  if (recording !== view?.recording) {
    days = dayRows(recording.split(" ").map((place) => recordings[place]));
    const options = days.map((row, place) => new Option(dayText(row) + (row.isRepeat ? ", again" : ""), place));
    daySelect.replaceChildren(...(days.length > 1 ? [new Option("All days", ""), ...options] : []));
    daySelect.parentElement.style.display = days.length > 1 ? "" : "none";
    view = { recording, day: null, range: null };
  }
  Object.assign(view, changes);
  if (view.range && !coveredTimes(rowsInView(), view.range).length) view.range = null;
  [recordingSelect.value, daySelect.value, viewInput.value] = [recording, view.day ?? "", JSON.stringify(view)];

  const range = view.range ?? undefined, covered = coveredTimes(rowsInView(), range);
  const [from, to] = [covered[0][0], covered.at(-1)[1]], isInside = (piece) => piece.to > from && piece.from < to;
  const rows = rowsInView().map((row) => ({ ...row, pieces: row.pieces.filter(isInside), wearing: row.wearing.filter(isInside), covered: coveredTimes([row], range) }));
  const bouts = [...new Set(rows.flatMap(({ pieces }) => pieces.map(({ bout }) => bout)))];
  const dates = inTime && (rows[0].clock.isDated || days.length > 1) ? [...new Set([rows[0], rows.at(-1)].map(dayText))].join(" to ") : "";
  const times = inTime ? `${clockText(from)} to ${clockText(to)}` : spanText({ start: from, end: to });
  shown = { rows, covered, bouts, dates, stretch: view.range ? times : "", clock: clockTitle(rowsInView()) };
  listBouts(bouts, [recordingSelect.selectedOptions[0].text, dates, shown.stretch].filter(Boolean).join(", "), showBout);
}

function caption({ isCrowded, axis: { segments } }) {
  const isAlone = shown.rows.length === 1;
  const sentences = amount
    ? [
      amount.averaged > 1 ? `The page holds means of up to ${amount.averaged} neighbouring windows; the timeline’s own CSV has each.` : "",
      isCrowded ? "The line joins means of neighbours; zoom in to see each." : "The line joins the estimates.",
      isAlone && amount.reach !== null ? "The band is one window’s prediction interval." : "",
    ]
    : [
      isAlone ? "One lane for each label." : "",
      isCrowded ? "Where bouts are too narrow to draw, each label is as high as its share of that time." : "",
    ];
  return [isAlone ? "" : "One row for each day.", ...sentences, "White is a gap.", segments.length > 1 ? "The axis skips one at each //." : ""].join(" ");
}

// These come before the figure's own listeners, which redraw it.
recordingSelect.addEventListener("change", () => setView({ recording: recordingSelect.value }));
daySelect.addEventListener("change", () => setView({ day: daySelect.value ? Number(daySelect.value) : null }));
setView({ recording: recordingSelect.value });

const drawBouts = figure("bouts", (_, width) => {
  const { rows, covered, bouts, dates, stretch, clock } = shown;
  timeline = drawTimeline(rows, covered, [clock, dates].filter(Boolean).join(" · "), width);
  boutFigure.querySelector("figcaption").textContent = caption(timeline);
  return {
    drawing: timeline,
    about: { day: dates, stretch, clock: inTime && clock, "each row": amount?.averaged > 1 && `a mean of up to ${amount.averaged} windows` },
    get table() {
      return boutFile(bouts);
    },
  };
});

function show(changes) {
  setView(changes);
  drawBouts();
}
viewInput.addEventListener("change", () => viewInput.value && show(JSON.parse(viewInput.value)));

// Moves and zooms in time that has data, so that no gap takes any steps to cross.
// `change` takes the range's start and length there, and the way to them from a time of day.
function moveRange(change) {
  const covered = coveredTimes(rowsInView()), total = totalLength(covered), { xOf, timeAt } = sideBySide(covered, 0, 1, 0);
  const [low, high] = view.range?.map(xOf) ?? [0, total];
  const [start, wanted] = change(low, high - low, xOf), grain = inTime ? 1 : SECOND;
  const length = within(wanted, SHORTEST_RANGE, total), first = within(start, 0, total - length);
  if (wanted < SHORTEST_RANGE && high - low <= SHORTEST_RANGE) return;
  // The end belongs to the stretch before a gap.
  const range = [timeAt(first), timeAt(first + length - 0.1)].map((time) => Math.round(time / grain) * grain);
  show({ range: length < total ? range : null });
}

const pan = (share) => () => moveRange((start, length) => [start + share * length, length]);
const zoom = (factor, around) => moveRange((start, length, xOf) => {
  const fixed = around === undefined ? start + length / 2 : xOf(around);
  return [fixed - (fixed - start) / factor, length / factor];
});
const stepDay = (step) => () => days.length > 1 && show({ day: within((view.day ?? -1) + step, 0, days.length - 1) });
const moves = { earlier: pan(-0.5), later: pan(0.5), in: () => zoom(2), out: () => zoom(0.5), reset: () => show({ day: null, range: null }) };

function showBout(bout) {
  const day = days.findIndex(({ pieces }) => pieces.some((piece) => piece.bout === bout));
  const { from, to } = days[day].pieces.find((piece) => piece.bout === bout), margin = Math.max(2 * (to - from), SHORTEST_RANGE);
  show({ day: days.length > 1 ? day : null, range: [from - margin, to + margin] });
  boutPlot.focus();
}

Object.assign(boutPlot, { tabIndex: 0, role: "application" });
for (const button of boutFigure.querySelectorAll("[data-move]")) button.addEventListener("click", moves[button.dataset.move]);
onKeys(boutPlot, {
  ArrowLeft: moves.earlier, ArrowRight: moves.later, ArrowUp: stepDay(-1), ArrowDown: stepDay(1),
  "+": moves.in, "=": moves.in, "-": moves.out, 0: moves.reset,
});
addTooltips(boutPlot, () => timeline.marks);

onWheelZoom(boutPlot, (factor, event) => zoom(factor, timeline.axis.timeAt(pointIn(boutPlot, event)[0])));

let dragStart = null;
const shadeRange = overlay(boutPlot, "outline range");
const draggedBox = (event) => {
  const [x0, x1] = [dragStart, pointIn(boutPlot, event)[0]].map((x) => within(x, timeline.axis.left, timeline.axis.right)).sort((a, b) => a - b);
  return x1 - x0 > 5 ? { x0, x1, y0: 0, y1: timeline.height } : null;
};
function endDrag() {
  dragStart = null;
  shadeRange(null);
}
boutPlot.addEventListener("pointerdown", (event) => {
  if (event.button) return;
  [dragStart] = pointIn(boutPlot, event);
  boutPlot.setPointerCapture(event.pointerId);
});
boutPlot.addEventListener("pointermove", (event) => dragStart !== null && shadeRange(draggedBox(event)));
boutPlot.addEventListener("pointercancel", endDrag);
boutPlot.addEventListener("pointerup", (event) => {
  if (dragStart === null) return;
  const box = draggedBox(event), { row } = markAt(timeline.marks, ...pointIn(boutPlot, event)) ?? {};
  endDrag();
  if (box) {
    const [from, to] = [box.x0, box.x1].map(timeline.axis.timeAt);
    moveRange((start, length, xOf) => (xOf(to) > xOf(from) ? [xOf(from), xOf(to) - xOf(from)] : [start, length]));
  } else if (row) show({ day: shown.rows.indexOf(row) });
});

let byRecording;
figure("by-recording", ({ first = 0 }, width) => {
  const unit = inTime ? "Minutes" : "Rows", labels = labelsIn(kinds);
  const totals = recordings.map(({ kind, lengths }) => {
    const byLabel = labels.map(() => 0);
    kind.forEach((code, bout) => (byLabel[labels.indexOf(kinds[code].label)] += lengths[bout] / (inTime ? MINUTE : SECOND)));
    return byLabel;
  });
  const page = places(recordings).slice(first, Number(first) + RECORDINGS_A_PAGE), longest = Math.max(...page.map((place) => sum(totals[place])));
  byRecording = new Drawing(width);
  drawLegend(byRecording, labels.map((label) => [label, colourOf(label)]));
  fitted(page.map((place) => recordings[place].name), width).forEach((name, row) => {
    byRecording.write(name, 0, (byRecording.height += LINE_HEIGHT + 4) - 5, { colour: INK });
    const y0 = byRecording.height, y1 = (byRecording.height += 16);
    let x1 = 0;
    totals[page[row]].forEach((total, place) => {
      if (!total) return;
      const x0 = x1, describe = () => [labels[place], `${unit}: ${brief(total)}`, recordings[page[row]].name];
      x1 += (width * total) / longest;
      byRecording.fill(colourOf(labels[place]), x0, x1, y0, y1);
      byRecording.marks.push({ x0, x1, y0, y1, describe });
    });
  });
  const ticks = multiples(roundStep((70 * longest) / width), 0, longest).map((total) => ({ x: (width * total) / longest, text: brief(total) }));
  byRecording.stroke(GREY, 1, ticks.map(({ x }) => `M${pixels(x)} ${byRecording.height + 2}v4`).join(""));
  byRecording.height += 6;
  drawTicks(byRecording, ticks);
  drawTitle(byRecording, unit);
  return { drawing: byRecording, about: { unit }, table: [["recording", ...labels], ...page.map((place) => [recordings[place].name, ...totals[place]])] };
});
if (byRecording) addTooltips(document.querySelector("#by-recording .plot"), () => byRecording.marks);
