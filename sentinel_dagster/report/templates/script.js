// The page reads in full without this. It adds the filter, and a chart's reading under the pointer.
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

for (const plot of document.querySelectorAll(".plot[data-readings]")) {
  const readings = plot.dataset.readings.split("|");
  const cursor = plot.querySelector(".cursor");
  const reading = plot.parentElement.querySelector(".reading");
  plot.addEventListener("pointermove", (event) => {
    const { left, width } = plot.getBoundingClientRect();
    const share = (event.clientX - left) / width;
    const index = Math.round(Math.min(1, Math.max(0, share)) * (readings.length - 1));
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${(100 * index) / (readings.length - 1)}%`);
    reading.textContent = readings[index];
  });
  plot.addEventListener("pointerleave", () => {
    for (const end of ["x1", "x2"]) cursor.removeAttribute(end);
    reading.textContent = "";
  });
}
