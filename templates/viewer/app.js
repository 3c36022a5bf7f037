const GRAVITY = ["flipped", "error", "suspect", "edited", "new", "same", "skipped"];
const links = [];
const rows = [];
let current = { position: 0, index: 0 };

function drawMatrix() {
  const cases = new Map();
  RUN.cells.forEach((cell, position) => {
    if (!cases.has(cell.case)) cases.set(cell.case, new Map());
    const text = cell.status === "same" ? cell.text : `${cell.word} ${cell.text}`;
    const label = `${cell.case} on ${cell.agent}: ${cell.word} ${cell.text}`;
    // A steady failure is no news, but it is not green either.
    const style = cell.status === "same" && ["fail", "flaky"].includes(cell.verdict) ? "steady" : cell.status;
    links[position] = el("a", { href: `#${position}`, class: style, tabindex: -1, "aria-label": label }, text);
    cases.get(cell.case).set(cell.agent, position);
  });
  for (const [name, positions] of cases) {
    const columns = RUN.agents.map(([agent]) => el("td", {}, links[positions.get(agent)]));
    const news = [...positions.values()].some((at) => !["same", "skipped"].includes(RUN.cells[at].status));
    rows.push({ name, news, node: el("tr", {}, el("th", { scope: "row" }, name), columns) });
  }
  const headings = RUN.agents.map(([agent, version]) => [agent, el("small", {}, version.slice(0, 24))]);
  const matrix = table(["case", ...headings], []);
  for (const row of rows) matrix.tBodies[0].append(row.node);
  byId("matrix").append(matrix);
}

function applyFilters() {
  const text = byId("filter").value.toLowerCase();
  for (const row of rows) {
    row.node.hidden = !row.name.toLowerCase().includes(text) || (byId("news").checked && !row.news);
  }
  setTabStop();
}

// The matrix is one stop for the Tab key, and the arrows move within it.
function setTabStop() {
  const visible = (link) => !link.closest("tr").hidden;
  const stop = [links[current.position], ...links].find(visible);
  for (const link of byId("matrix").querySelectorAll("a[tabindex='0']")) link.tabIndex = -1;
  if (stop) stop.tabIndex = 0;
}

function gravestCell() {
  const ranks = RUN.cells.map((cell) => GRAVITY.indexOf(cell.status));
  return ranks.indexOf(ranks.reduce((a, b) => Math.min(a, b)));
}

function route() {
  const [first, second] = location.hash.slice(1).split("/").map((part) => Number.parseInt(part, 10));
  const position = RUN.cells[first] ? first : gravestCell();
  const cell = RUN.cells[position];
  const usual = cell.trials.find((trial) => trial.exhibit) ?? cell.trials[0];
  const hadFocus = byId("detail").contains(document.activeElement);
  links[current.position].removeAttribute("aria-current");
  current = { position, index: Number.isInteger(second) ? second : usual?.index };
  links[position].setAttribute("aria-current", "true");
  setTabStop();
  byId("detail").replaceChildren(cellView(cell, position, current.index));
  if (hadFocus) (byId("detail").querySelector("a[aria-current]") ?? byId("detail")).focus();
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
  const shown = rows.map((row) => row.node).filter((node) => !node.hidden);
  let row = shown.indexOf(from.closest("tr")) + down;
  let column = from.closest("td").cellIndex + right;
  for (; shown[row]?.cells[column]; row += down, column += right) {
    const link = shown[row].cells[column].querySelector("a");
    if (link) {
      link.focus();
      return go(link.hash);
    }
  }
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea")) return;
  const arrow = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (arrow && event.target.matches("#matrix a")) moveInMatrix(event.target, ...arrow);
  else if (arrow?.[1] && event.target.matches(".trials a")) stepTrial(arrow[1]);
  else if (event.key === "j" || event.key === "k") stepTrial(event.key === "j" ? 1 : -1);
  else if (event.key === "/") byId("filter").focus();
  else return;
  event.preventDefault();
}

notes.load();
byId("export").addEventListener("click", () => notes.download());
if (RUN.cells.length) {
  drawMatrix();
  route();
  addEventListener("hashchange", route);
  addEventListener("keydown", onKey);
  byId("filter").addEventListener("input", applyFilters);
  byId("news").addEventListener("change", applyFilters);
}
