// The interactive UMAP. Names reach the page only as text, never as markup.
const BY_GENES = "Shared localized genes";
const RARE = "Rare population";
const MARGIN = 26;
const SMALLEST_RADIUS = 1.2;
const REACH = { mouse: 10, pen: 16, touch: 26 };
const STEP = 12;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const MOST_IN_KEY = 30;
const MOST_GENES_NAMED = 40;

const packed = Uint8Array.from(atob(document.getElementById("map-data").textContent), (byte) => byte.charCodeAt(0));
const data = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
const canvas = document.querySelector("#map-area canvas");
const choice = document.querySelector("#map-controls select");
const [key, tip, ring] = ["map-key", "map-tip", "map-ring"].map((id) => document.getElementById(id));

const largest = (values) => values.reduce((a, b) => Math.max(a, b), 1);
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
const cells = [...data.cells.keys()];
const mostShared = largest(data.counts);
const starts = [0];
for (const count of data.counts) starts.push(starts.at(-1) + count);
let x, y;
let [current, visited] = [-1, -1];

function shade(count) {
  const ramp = data.colours.ramp;
  return ramp[Math.round((count / mostShared) * (ramp.length - 1))];
}

function showKey(group) {
  const counts = [...new Set([0, 0.25, 0.5, 0.75, 1].map((share) => Math.ceil(share * mostShared)))];
  const entries = group ? group.names.map((name, code) => [name, group.colours[code]]) : counts.map((n) => [n, shade(n)]);
  key.replaceChildren();
  for (const [name, colour] of entries.slice(0, MOST_IN_KEY)) {
    const address = choice.value === RARE && addresses.get(name);
    const [entry, swatch] = [address ? "a" : "span", "i"].map((tag) => document.createElement(tag));
    if (address) entry.href = address;
    swatch.style.background = colour;
    entry.append(swatch, name);
    key.append(entry);
  }
}

// Colours repeat, so groups are also named where they lie.
function label(context, group) {
  const members = group.names.map(() => []);
  for (const cell of cells) members[group.codes[cell]]?.push(cell);
  Object.assign(context, { font: "bold 12px sans-serif", textAlign: "center", lineWidth: 3, strokeStyle: "white" });
  context.fillStyle = getComputedStyle(canvas).color;
  for (const [code, own] of members.entries()) {
    const place = [median(own.map((cell) => x[cell])), median(own.map((cell) => y[cell])) - 12];
    context.strokeText(group.names[code], ...place);
    context.fillText(group.names[code], ...place);
  }
}

// Squares are much quicker to draw, and look the same when they are small.
function dot(context, cell, radius) {
  if (radius <= SMALLEST_RADIUS) return context.fillRect(Math.round(x[cell]) - 1, Math.round(y[cell]) - 1, 2, 2);
  context.beginPath();
  context.arc(x[cell], y[cell], radius, 0, 2 * Math.PI);
  context.fill();
}

function draw() {
  const [width, height, group] = [canvas.clientWidth, canvas.clientHeight, data.groups[choice.value]];
  const [right, top] = [largest(data.x), largest(data.y)];
  const scale = Math.min((width - 2 * MARGIN) / right, (height - 2 * MARGIN) / top);
  x = data.x.map((value) => width / 2 + scale * (value - right / 2));
  y = data.y.map((value) => height / 2 - scale * (value - top / 2));
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const radius = Math.min(3, 130 / Math.sqrt(cells.length));
  for (const cell of group ? cells : [...cells].sort((a, b) => data.counts[a] - data.counts[b])) {
    context.fillStyle = group ? (group.colours[group.codes[cell]] ?? data.colours.none) : shade(data.counts[cell]);
    dot(context, cell, radius);
  }
  const labelled = data.groups[choice.value === "Cluster" ? "Cluster" : RARE];
  if (labelled) label(context, labelled);
  showKey(group);
  show(current);
}

function describe(cell) {
  const groups = Object.entries(data.groups).filter(([, group]) => group.codes[cell] >= 0);
  const genes = data.shared.slice(starts[cell], starts[cell + 1]).map((gene) => data.genes[gene]);
  const named = genes.slice(0, MOST_GENES_NAMED).join(", ") + (genes.length > MOST_GENES_NAMED ? ", …" : "");
  const lines = groups.map(([title, group]) => `${title}: ${group.names[group.codes[cell]]}`);
  return [data.cells[cell], ...lines, `${BY_GENES}: ${genes.length}`, named].join("\n");
}

// The cell that costs least, or -1 if each costs more than `most`.
function cheapest(cost, most = Number.MAX_VALUE) {
  let best = -1;
  for (const cell of cells) {
    const own = cost(cell);
    if (own <= most) [best, most] = [cell, own];
  }
  return best;
}

function show(cell) {
  current = cell;
  tip.hidden = ring.hidden = cell < 0;
  if (cell < 0) return;
  tip.textContent = describe(cell);
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const left = x[cell] > width / 2 ? x[cell] - tip.offsetWidth - 14 : x[cell] + 14;
  const top = y[cell] > height / 2 ? y[cell] - tip.offsetHeight - 14 : y[cell] + 14;
  tip.style.left = `${Math.max(0, Math.min(left, width - tip.offsetWidth))}px`;
  tip.style.top = `${Math.max(0, top)}px`;
  Object.assign(ring.style, { left: `${x[cell]}px`, top: `${y[cell]}px` });
}

function point({ offsetX, offsetY, pointerType }) {
  show(cheapest((cell) => Math.hypot(x[cell] - offsetX, y[cell] - offsetY), REACH[pointerType] ?? REACH.mouse));
}

// A cell about one step on, so that a crowded map can be crossed.
function ahead([right, down]) {
  if (current < 0) return cheapest((cell) => Math.hypot(x[cell] - canvas.clientWidth / 2, y[cell] - canvas.clientHeight / 2));
  const next = cheapest((cell) => {
    const [dx, dy] = [x[cell] - x[current], y[cell] - y[current]];
    return dx * right + dy * down > 0 ? Math.hypot(dx - STEP * right, dy - STEP * down) : Infinity;
  });
  return next < 0 ? current : next;
}

function inNextPopulation() {
  const { names, codes } = data.groups[RARE];
  visited = (visited + 1) % names.length;
  return codes.indexOf(visited);
}

canvas.addEventListener("pointerdown", point);
canvas.addEventListener("pointermove", point);
// A finger leaves as it is lifted, which is when its reader can first see the tip.
canvas.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && show(-1));
canvas.addEventListener("blur", () => show(-1));
canvas.addEventListener("keydown", (event) => {
  if (event.key in DIRECTIONS) show(ahead(DIRECTIONS[event.key]));
  else if (event.key === "Enter" && RARE in data.groups) show(inNextPopulation());
  else if (event.key === "Escape") show(-1);
  else return;
  event.preventDefault();
});
choice.append(...[BY_GENES, ...Object.keys(data.groups)].map((title) => new Option(title, title, false, title === RARE)));
choice.addEventListener("change", draw);
addEventListener("resize", draw);
draw();
canvas.dataset.cells = cells.length;
