// The figures of a timeline: one recording's bouts, and all recordings side by side.
"use strict";

const RECORDINGS_A_PAGE = 12;
const confidenceLine = { mode: "lines", yaxis: "y2", line: { color: SOFT, width: 2, simplify: false }, hoverinfo: "skip" };

function eachBout(recording, bouts, used, from, to, width) {
  const { start, end, lanes, confidence, reasons } = recording, { at, tell } = clockOf(recording);
  // A bout is drawn at least a pixel wide, so that none vanishes.
  const ends = (bout) => [at(start[bout]), at(Math.max(end[bout], start[bout] + (to - from) / width)), null];
  const describe = (bout) => [
    `<b>${plain(classes[lanes[bout]])}</b>${reasons[bout] ? ` (${reasons[bout]})` : ""}`,
    `${tell(start[bout])} to ${tell(end[bout])}`,
    ...(confidence[bout] === null ? [] : [`${(100 * confidence[bout]).toFixed(0)}% sure`]),
  ].join("<br>");
  return [
    ...used.map((lane, row) => {
      const x = bouts.filter((bout) => lanes[bout] === lane).flatMap(ends);
      return { mode: "lines", x, y: x.map(() => row), line: { color: colours[lane], width: 14, simplify: false }, hoverinfo: "skip" };
    }),
    { ...confidenceLine, x: bouts.flatMap(ends), y: bouts.flatMap((bout) => Array(3).fill(confidence[bout] && 100 * confidence[bout])) },
    {
      mode: "markers", marker: { opacity: 0 }, hoverinfo: "text", text: bouts.map(describe),
      x: bouts.map((bout) => at((Math.max(from, start[bout]) + Math.min(to, end[bout])) / 2)), y: bouts.map((bout) => used.indexOf(lanes[bout])),
    },
  ];
}

// With more bouts than pixels, each lane is filled as high as its share of that time.
function sharesOfTime(recording, bouts, used, from, to, width) {
  const { start, end, lanes, confidence } = recording, { at } = clockOf(recording);
  const nBins = Math.ceil(width / 3), size = (to - from) / nBins, zeros = () => Array(nBins).fill(0);
  const shares = classes.map(zeros), sure = zeros(), judged = zeros();
  for (const bout of bouts) {
    const [first, last] = [start[bout], end[bout]].map((seconds) => (seconds - from) / size);
    for (let bin = Math.max(0, Math.floor(first)); bin < Math.min(nBins, last); bin++) {
      const share = Math.min(last, bin + 1) - Math.max(first, bin);
      shares[lanes[bout]][bin] += share;
      sure[bin] += share * confidence[bout];
      judged[bin] += confidence[bout] === null ? 0 : share;
    }
  }
  const x = places(sure).map((bin) => at(from + (bin + 0.5) * size));
  return [
    ...used.flatMap((lane, row) => band(x, x.map(() => row + 0.17), shares[lane].map((share) => row + 0.17 - 0.34 * share), colours[lane])),
    { ...confidenceLine, x, y: sure.map((total, bin) => (judged[bin] ? (100 * total) / judged[bin] : null)) },
  ];
}

figure("bouts", ({ recording: chosen, stretch }, width) => {
  const recording = recordings[chosen], { start, end, lanes, confidence } = recording, { title, type, at } = clockOf(recording);
  const [from, to] = stretch ? stretch.split(" ").map(Number) : [start[0], end.at(-1)];
  const bouts = places(start).filter((bout) => end[bout] > from && start[bout] < to);
  const used = [...new Set(lanes)].sort((a, b) => a - b), crowded = bouts.length > Math.max(400, width);
  // Alarms have no confidence.
  const isSure = confidence.some((value) => value !== null), below = isSure ? ", with the confidence below" : "";
  document.querySelector("#bouts figcaption").textContent = crowded
    ? `Each lane is filled as high as its label’s share of that time${below}. Show a shorter stretch to see single bouts.`
    : `One lane for each label${below}. Blank stretches are gaps.`;
  const traces = (crowded ? sharesOfTime : eachBout)(recording, bouts, used, from, to, width);
  const rows = namedRows(used.map((lane) => classes[lane]), width, 42), height = rows.height + 96 * isSure, low = (isSure ? 62 : 1) / (height - 54);
  const heading = { ...rows.annotations[0], text: "Confidence (%)", yref: "paper", y: low, font: { color: SOFT } };
  return {
    traces,
    layout: {
      shapes: used.map((_, row) => ({ type: "line", layer: "below", xref: "paper", x0: 0, x1: 1, y0: row, y1: row, line: { color: "#f1f4f7", width: 14 } })),
      height, hoverdistance: 60, annotations: [...rows.annotations, ...(isSure ? [heading] : [])],
      yaxis: { ...rows.yaxis, domain: [low * 1.4, 1] },
      yaxis2: axis("", { domain: [0, low], range: [-4, 108], tickvals: [0, 50, 100], side: "right", anchor: "x", visible: isSure }),
      xaxis: axis(title, { type, range: [at(from), at(to)], anchor: "y2" }),
    },
    table: [["start", "end", "label", "confidence"], ...bouts.map((bout) => [start[bout], end[bout], classes[lanes[bout]], confidence[bout]])],
  };
});

figure("by-recording", ({ first = 0 }, width) => {
  const amounts = recordings.map(({ start, end, lanes }) => {
    const own = classes.map(() => 0);
    lanes.forEach((lane, bout) => (own[lane] += (end[bout] - start[bout]) / (inTime ? 60 : 1)));
    return own;
  });
  const shown = places(recordings).slice(first, Number(first) + RECORDINGS_A_PAGE);
  return {
    traces: classes.map((name, lane) => ({
      type: "bar", orientation: "h", width: 0.36, marker: { color: colours[lane] }, y: places(shown), x: shown.map((place) => amounts[place][lane]),
      text: shown.map((place) => `${plain(name)}: ${brief(amounts[place][lane])}`), textposition: "none", hoverinfo: "text",
    })),
    layout: { ...namedRows(shown.map((place) => recordings[place].name), width, 40), barmode: "stack", xaxis: axis(inTime ? "Minutes" : "Rows") },
    table: [["recording", ...classes], ...recordings.map(({ name }, place) => [name, ...amounts[place]])],
  };
});
