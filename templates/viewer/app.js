const GRAVITY = ["flipped", "finding", "error", "suspect", "edited", "new", "same", "skipped"];
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const matrix = RUN.cells.length ? new Matrix(byId("matrix")) : null;
let current = {};

function findingsView() {
  return el(
    "section", { id: "findings" },
    el("h3", {}, RUN.findings.length > 1 ? `${RUN.findings.length} findings, worst first` : "Finding"),
    el("ol", {}, RUN.findings.map((position) => {
      const { place, finding } = RUN.cells[position];
      return el("li", {}, el("a", { href: `#${position}` }, place && el("code", { class: "place" }, place), el("span", {}, prose(finding))));
    })),
  );
}

function applyFilters() {
  matrix.filter(byId("filter").value, byId("news").checked);
}

function gravestCell() {
  const [worst] = RUN.findings;
  if (RUN.cells[worst]?.status === "flipped") return worst;
  const ranks = RUN.cells.map((cell, position) => GRAVITY.indexOf(position === worst ? "finding" : cell.status));
  return ranks.indexOf(ranks.reduce((a, b) => Math.min(a, b)));
}

function route() {
  const [first, second] = location.hash.slice(1).split("/").map((part) => Number.parseInt(part, 10));
  const position = RUN.cells[first] ? first : gravestCell();
  const cell = RUN.cells[position];
  const usual = cell.trials.find((trial) => trial.exhibit) ?? cell.trials[0];
  const detail = byId("detail");
  const [sameCell, hadFocus] = [position === current.position, detail.contains(document.activeElement)];
  current = { position, index: Number.isInteger(second) ? second : usual?.index };
  detail.replaceChildren(cellView(cell, position, current.index));
  if (!sameCell) openCell(position);
  else if (hadFocus) (detail.querySelector("a[aria-current]") ?? detail).focus();
}

function openCell(position) {
  matrix.select(position);
  if (!matrix.shows(matrix.selected)) {
    byId("filter").value = "";
    byId("news").checked = false;
    applyFilters();
  }
  for (const link of document.querySelectorAll("#findings a")) link.ariaCurrent = link.hash === `#${position}` ? "true" : null;
  matrix.reveal();
  byId("detail").scrollTop = 0;
}

function go(hash) {
  history.replaceState(null, "", hash);
  route();
}

function stepTrial(step) {
  const indexes = [...new Set(RUN.cells[current.position].trials.map((trial) => trial.index))];
  const next = indexes.sort((a, b) => a - b)[indexes.indexOf(current.index) + step];
  if (next !== undefined) go(`#${current.position}/${next}`);
}

function moveInMatrix(from, down, right) {
  const link = matrix.neighbour(from, down, right);
  if (!link) return;
  go(link.hash);
  matrix.reveal();
}

// In a narrow window the detail stands below the matrix, out of sight.
function onCellClick(event) {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.hash !== location.hash) history.pushState(null, "", link.hash);
  route();
  byId("detail").scrollIntoView();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input[type=search], textarea")) return;
  const arrow = ARROWS[event.key];
  if (arrow && event.target.matches("#matrix a")) moveInMatrix(event.target, ...arrow);
  else if (arrow?.[1] && event.target.matches(".trials a")) stepTrial(arrow[1]);
  else if (event.key === "j" || event.key === "k") stepTrial(event.key === "j" ? 1 : -1);
  else if (event.key === "/") byId("filter").focus();
  else return;
  event.preventDefault();
}

// A suite's own trial.js from an earlier viewer would otherwise write over the stored notes.
notes.load();
byId("export").addEventListener("click", () => notes.download());
if (matrix) {
  const nav = byId("matrix").parentNode;
  if (RUN.findings.length) nav.prepend(findingsView());
  route();
  nav.addEventListener("click", onCellClick);
  addEventListener("hashchange", route);
  addEventListener("keydown", onKey);
  byId("filter").addEventListener("input", applyFilters);
  byId("news").addEventListener("change", applyFilters);
}
