// The page reads in full without this. It adds the searches, and lets a pointer, a finger or the keys read a chart.
const assets = [...document.querySelectorAll(".asset")];
const filter = document.querySelector(".filter");

function applyFilter() {
  const words = filter.elements.words.value.toLowerCase().split(/\s+/);
  const health = filter.elements.health.value;
  for (const asset of assets) {
    const matches = words.every((word) => asset.dataset.words.includes(word));
    asset.hidden = !matches || (health !== "" && !asset.classList.contains(health));
  }
  const shown = assets.filter((asset) => !asset.hidden).length;
  filter.querySelector("small").textContent = `${shown} of ${assets.length}`;
  document.querySelector("#no-match").hidden = shown > 0;
}

function setFilter(health) {
  filter.elements.words.value = "";
  filter.elements.health.value = health;
  applyFilter();
}

function reveal(hash) {
  const asset = document.getElementById(hash.slice(1));
  if (!assets.includes(asset)) return;
  if (asset.hidden) setFilter("");
  asset.open = true;
}

if (filter) {
  filter.hidden = false;
  filter.addEventListener("input", applyFilter);
  filter.addEventListener("submit", (event) => event.preventDefault());
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (link?.dataset.health) setFilter(link.dataset.health);
    else if (link) reveal(link.getAttribute("href"));
  });
  applyFilter();
  reveal(location.hash);
}

const maps = [...document.querySelectorAll(".map")];

function centre(map, node) {
  const box = node.querySelector("rect").getBoundingClientRect();
  const frame = map.getBoundingClientRect();
  if (box.top < frame.top || box.bottom > frame.bottom) map.scrollTop += box.top - frame.top - frame.height / 2;
  if (box.left < frame.left || box.right > frame.right) {
    map.scrollLeft += box.left - frame.left - Math.min(frame.width / 4, (frame.width - box.width) / 2);
  }
}

// Shades each edge that hides assets, and counts them below the graph.
function showWhatIsBeyond(map) {
  const frame = map.getBoundingClientRect();
  const counts = { left: 0, right: 0, above: 0, below: 0 };
  for (const node of map.querySelectorAll("rect")) {
    const { left, right, top, bottom } = node.getBoundingClientRect();
    const beyond = { left: left < frame.left, right: right > frame.right, above: top < frame.top, below: bottom > frame.bottom };
    const side = Object.keys(beyond).find((each) => beyond[each]);
    if (side) counts[side] += 1;
  }
  const words = { left: "to the left", right: "to the right", above: "above", below: "below" };
  const sides = Object.keys(counts).filter((side) => map.classList.toggle(side, counts[side] > 0));
  const said = sides.map((side) => `${counts[side]} ${words[side]}`).join(", ");
  map.nextElementSibling.textContent = said && `Scroll for more: ${said}.`;
}

for (const map of maps) {
  // A large graph starts at its worst asset, which may lie far from its corner.
  const worst = map.querySelector("a[href='#asset-0']");
  if (worst && !map.closest("details")) centre(map, worst);
  map.addEventListener("scroll", () => showWhatIsBeyond(map));
  new ResizeObserver(() => showWhatIsBeyond(map)).observe(map);
}

// Typing goes to the first match, and Enter to the next. The whole graph opens if the first one lacks a match.
const find = document.querySelector(".find");
let turn = 0;

function findInLineage() {
  const words = find.querySelector("input").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (node) => words.length > 0 && words.every((word) => node.firstChild.textContent.toLowerCase().includes(word));
  const found = maps.map((map) => {
    map.classList.toggle("searched", words.length > 0);
    return [...map.querySelectorAll("a")].filter((node) => node.classList.toggle("found", matches(node)));
  });
  const all = found.at(-1);
  find.querySelector("small").textContent = all.length ? `${(turn % all.length) + 1} of ${all.length}` : words.length ? "No match" : "";
  if (!all.length) return;
  const shown = found.findIndex((nodes) => nodes.length === all.length);
  for (const [place, map] of maps.entries()) map.classList.toggle("aside", place < shown);
  if (shown > 0) maps[shown].closest("details").open = true;
  centre(maps[shown], found[shown][turn % all.length]);
}

if (find) {
  find.hidden = false;
  find.addEventListener("input", () => {
    turn = 0;
    for (const map of maps) map.classList.remove("aside");
    findInLineage();
  });
  find.addEventListener("submit", (event) => {
    event.preventDefault();
    turn += 1;
    findInLineage();
  });
}

// To a screen reader a chart is a slider over its batches, whose value is one batch in words.
for (const plot of document.querySelectorAll(".plot")) {
  const readings = JSON.parse(plot.dataset.readings);
  const places = [...readings.keys()].filter((place) => readings[place]);
  const home = places.indexOf(Number(plot.dataset.focus));
  const cursor = plot.querySelector(".cursor");
  let current;

  const read = (step) => {
    current = Math.min(places.length - 1, Math.max(0, step));
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${(100 * places[current]) / (readings.length - 1)}%`);
    plot.nextElementSibling.textContent = readings[places[current]];
    plot.setAttribute("aria-valuenow", current);
    plot.setAttribute("aria-valuetext", readings[places[current]]);
  };
  const readUnder = (event) => {
    const { left, width } = plot.querySelector("line").getBoundingClientRect();
    const place = ((event.clientX - left) / width) * (readings.length - 1);
    const distances = places.map((each) => Math.abs(each - place));
    read(distances.indexOf(Math.min(...distances)));
  };

  plot.setAttribute("role", "slider");
  plot.setAttribute("tabindex", 0);
  plot.setAttribute("aria-valuemax", places.length - 1);
  plot.addEventListener("pointerdown", readUnder);
  plot.addEventListener("pointermove", readUnder);
  plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && read(home));
  plot.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, PageDown: -7, PageUp: 7, Home: -Infinity, End: Infinity }[event.key];
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    read(current + move);
  });
  read(home);
}
