// The time axis of a timeline, and the choice of a recording and a stretch of it.
"use strict";

const { recordings, inTime } = payload;
const [recordingSelect, stretchSelect] = document.querySelectorAll("#bouts select");

// A recording's axis: dates where it has them, or else the unit that suits its length.
function clockOf({ clock, end }) {
  const last = end.at(-1);
  if (clock !== null) {
    const stamp = (seconds) => new Date(clock + 1000 * seconds).toISOString().slice(0, -1);
    return { title: "Time, as the file gave it (UTC if it had a zone)", type: "date", at: stamp, tell: (seconds) => stamp(seconds).slice(0, 19).replace("T", " ") };
  }
  const [unit, size] = !inTime ? ["", 1] : last > 3 * 3600 ? ["h", 3600] : last > 180 ? ["min", 60] : ["s", 1];
  const tell = (seconds) => `${Number((seconds / size).toFixed(size > 1 ? 2 : 1))} ${unit}`.trim();
  return { title: inTime ? `Time from the start (${unit})` : "Row", type: "linear", at: (seconds) => seconds / size, tell };
}

function offerStretches() {
  const recording = recordings[recordingSelect.value], { tell } = clockOf(recording);
  const last = recording.end.at(-1), zero = (recording.clock ?? 0) / 1000;
  stretchSelect.replaceChildren(new Option("All", ""));
  for (const [name, size] of inTime ? [["Days", 86400], ["Hours", 3600], ["Ten minutes", 600], ["Minutes", 60]] : []) {
    if (last < 1.5 * size || last > 400 * size) continue;
    const group = stretchSelect.appendChild(Object.assign(document.createElement("optgroup"), { label: name }));
    for (let from = -(zero % size); from < last; from += size) {
      group.append(new Option(`${tell(from)} to ${tell(from + size)}`, `${from} ${from + size}`));
    }
  }
  stretchSelect.parentElement.style.display = stretchSelect.length > 1 ? "" : "none";
}
recordingSelect.addEventListener("change", offerStretches);
offerStretches();
