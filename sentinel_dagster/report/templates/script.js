// The page reads in full without this. It adds the filter, and lets a pointer, a finger or the keys read a chart.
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

// A large graph starts at its worst asset, which may lie far from its corner.
for (const map of document.querySelectorAll("#lineage > .map")) {
  const worst = map.querySelector("a[href='#asset-0']")?.getBoundingClientRect();
  const frame = map.getBoundingClientRect();
  if (worst?.bottom > frame.bottom) map.scrollTop = worst.top - frame.top - frame.height / 2;
  if (worst?.right > frame.right) map.scrollLeft = worst.left - frame.left - frame.width / 4;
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
