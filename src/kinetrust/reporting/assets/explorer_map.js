// The map of last states: a canvas to pan, zoom and click.
"use strict";

const map = document.querySelector("#map canvas"), colourBy = document.querySelector("#map select");
const MARGIN = 16, DEEPEST = 60;
const camera = { zoom: 1, x: 0.5, y: 0.5 };
// Both axes run from 0 to 1.
const [mapX, mapY] = [0, 1].map((side) => {
  const values = explorer.rows.map((_, place) => saved.points.at(place)[side]);
  const low = Math.min(...values), span = Math.max(...values) - low || 1;
  return Float32Array.from(values, (value) => (value - low) / span);
});

function mapFrame() {
  const { clientWidth: width, clientHeight: height } = map;
  const [across, down] = [width, height].map((size) => (size - 2 * MARGIN) * camera.zoom);
  return { across, down, left: width / 2 - camera.x * across, top: height / 2 - camera.y * down };
}
const onScreen = (place, { across, down, left, top } = mapFrame()) => [left + mapX[place] * across, top + mapY[place] * down];

// Each group has a name, a colour and its windows. Later groups are drawn on top.
function mapGroups() {
  const given = answersAt(picked.checkpoint), everyone = [...new Set(explorer.people)].sort((a, b) => a - b);
  const [codes, names, tints] = {
    class: [explorer.labels, classes, colours],
    person: [explorer.people.map((code) => everyone.indexOf(code)), everyone.map((code) => `person ${payload.people[code]}`), explorer.person_colours],
    error: [explorer.labels.map((code, place) => Number(code !== given[place])), ["right", "wrong"], ["#b9c3cc", TOWARD]],
  }[colourBy.value];
  const groups = names.map((name, code) => ({ name, colour: tints[code], members: [] }));
  codes.forEach((code, place) => groups[code].members.push(place));
  return groups;
}

let groups;
const drawMap = canvasFigure("map", (context, width, height) => {
  const { across, down, left, top } = mapFrame(), crowded = mapX.length > 3000;
  const radius = Math.min(5, (crowded ? 1.4 : 2.4) * camera.zoom ** 0.35);
  const circle = (x, y, size) => (context.beginPath(), context.arc(x, y, size, 0, 2 * Math.PI));
  context.globalAlpha = 0.8;
  for (const { colour, members } of groups) {
    context.fillStyle = colour;
    for (const place of members) {
      const x = left + mapX[place] * across, y = top + mapY[place] * down;
      if (x < -9 || y < -9 || x > width + 9 || y > height + 9) continue;
      // At this size a square looks like a dot, and is drawn several times faster.
      if (radius < 2) context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
      else (circle(x, y, radius), context.fill());
    }
  }
  context.globalAlpha = 1;
  const ring = (place, size, colour, lineWidth) => {
    Object.assign(context, { strokeStyle: colour, lineWidth });
    circle(...onScreen(place), radius + size);
    context.stroke();
  };
  for (const place of explorer.detailed) ring(place, 2.5, INK, 1);
  ring(picked.window, 8, "#fff", 6);
  ring(picked.window, 8, INK, 3);
}, () => [
  ["window", "subject", "recording", "label", `predicted at epoch ${explorer.epochs[picked.checkpoint]}`, "x", "y"],
  ...explorer.rows.map((row, place) => [row, windowAt(place).subject, windowAt(place).recording, classes[explorer.labels[place]], classes[answersAt(picked.checkpoint)[place]], ...saved.points.at(place)]),
], () => ({ epoch: ofPicked().epoch }));

function recolour() {
  groups = mapGroups();
  const named = groups.filter(({ members }) => members.length || colourBy.value === "error");
  const legend = named.map(({ name, colour, members }) => chip(colour, colourBy.value === "error" ? `${members.length} ${name}` : name));
  document.querySelector("#map .legend").replaceChildren(...legend);
  drawMap();
}
colourBy.addEventListener("change", recolour);
watch(["checkpoint"], recolour);

function moveCamera(x, y, zoom = camera.zoom) {
  Object.assign(camera, { zoom, x: within(x, 0.5 / zoom, 1 - 0.5 / zoom), y: within(y, 0.5 / zoom, 1 - 0.5 / zoom) });
  // Until it is zoomed, a finger on the map scrolls the page.
  map.style.touchAction = zoom > 1 ? "none" : "pan-y";
  drawMap();
}

function panBy(right, downward) {
  const { across, down } = mapFrame();
  moveCamera(camera.x - right / across, camera.y - downward / down);
}

// The spot at `x`, `y` stays where it is; by default, the picked window's.
function zoomBy(factor, [x, y] = onScreen(picked.window)) {
  const { across, down, left, top } = mapFrame(), zoom = within(camera.zoom * factor, 1, DEEPEST);
  const [spotX, spotY, kept] = [(x - left) / across, (y - top) / down, camera.zoom / zoom];
  moveCamera(spotX + (camera.x - spotX) * kept, spotY + (camera.y - spotY) * kept, zoom);
}

// `cost(dx, dy, place)` ranks the windows by where they lie from a spot. An infinite one rules out.
function cheapest([x, y], cost, candidates = places(explorer.rows)) {
  const frame = mapFrame();
  let best = null, lowest = Infinity;
  for (const place of candidates) {
    const [ownX, ownY] = onScreen(place, frame), own = cost(ownX - x, ownY - y, place);
    if (own < lowest) [best, lowest] = [place, own];
  }
  return best;
}

function pickOnMap(place) {
  if (place === null) return;
  const [x, y] = onScreen(place);
  if (x < 0 || y < 0 || x > map.clientWidth || y > map.clientHeight) moveCamera(mapX[place], mapY[place]);
  pick({ window: place });
}
watch(["window"], drawMap);

let drag = null;
map.addEventListener("pointerdown", (event) => {
  drag = { x: event.clientX, y: event.clientY, travelled: 0 };
  map.setPointerCapture(event.pointerId);
});
map.addEventListener("pointermove", ({ clientX: x, clientY: y }) => {
  if (!drag) return;
  panBy(x - drag.x, y - drag.y);
  drag = { x, y, travelled: drag.travelled + Math.hypot(x - drag.x, y - drag.y) };
});
map.addEventListener("pointerup", ({ offsetX, offsetY }) => {
  if (drag?.travelled < 4) {
    const reach = (limit) => (dx, dy) => (Math.hypot(dx, dy) < limit ? Math.hypot(dx, dy) : Infinity);
    // Inside a ring, its own window wins over the crowd around it.
    pickOnMap(cheapest([offsetX, offsetY], reach(5), explorer.detailed) ?? cheapest([offsetX, offsetY], reach(24)));
  }
  drag = null;
});
map.addEventListener("pointercancel", () => (drag = null));
onWheelZoom(map, (factor, { offsetX, offsetY }) => zoomBy(factor, [offsetX, offsetY]));
document.querySelectorAll("#map [data-zoom]").forEach((button) => button.addEventListener("click", () => zoomBy(Number(button.dataset.zoom))));
document.getElementById("nearest").addEventListener("click", () => pickOnMap(cheapest(onScreen(picked.window), (dx, dy) => Math.hypot(dx, dy), explorer.detailed)));

const arrowKey = (right, downward) => ({ shiftKey }) => {
  if (shiftKey) return panBy(-60 * right, -60 * downward);
  pickOnMap(cheapest(onScreen(picked.window), (dx, dy) => {
    const ahead = dx * right + dy * downward, aside = Math.abs(dx * downward + dy * right);
    return ahead > 3 ? ahead + 2 * aside : Infinity;
  }));
};
const stepEpoch = (step) => () => pick({ checkpoint: within(picked.checkpoint + step, 0, checkpoints.length - 1) });
onKeys(map, {
  ArrowLeft: arrowKey(-1, 0), ArrowRight: arrowKey(1, 0), ArrowUp: arrowKey(0, -1), ArrowDown: arrowKey(0, 1),
  "+": () => zoomBy(1.6), "=": () => zoomBy(1.6), "-": () => zoomBy(0.625), 0: () => zoomBy(0), "[": stepEpoch(-1), "]": stepEpoch(1),
});
