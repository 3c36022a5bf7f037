// Colour is never the only sign of how a cell stands.
const TONE_MARKS = { good: "✓", bad: "✕", mixed: "◐", neutral: "·", error: "!", skipped: "–" };

// A link for each cell, by case and agent. It is one stop for the Tab key, and the arrows move within it.
class Matrix {
  constructor(holder) {
    this.links = RUN.cells.map((cell, position) => Matrix.link(cell, position));
    this.selected = this.links[0];
    const cases = new Map();
    RUN.cells.forEach((cell, position) => {
      if (!cases.has(cell.case)) cases.set(cell.case, new Map());
      cases.get(cell.case).set(cell.agent, position);
    });
    this.rows = [...cases].map(([name, positions]) => ({
      name,
      news: [...positions.values()].some((position) => RUN.cells[position].news),
      node: el("tr", {}, Matrix.heading(name), RUN.agents.map(([agent]) => el("td", {}, this.links[positions.get(agent)]))),
    }));
    const headings = RUN.agents.map(([agent, version]) => [agent, !agent.endsWith(`@${version}`) && el("small", {}, version.slice(0, 24))]);
    const grid = table(["case", ...headings], []);
    for (const row of this.rows) grid.tBodies[0].append(row.node);
    this.message = el("p", { class: "quiet", role: "status" });
    holder.append(grid, this.message);
  }

  static heading(name) {
    return el("th", { scope: "row" }, name.split(/(?<=\/)/).map((part) => [part, el("wbr", {})]));
  }

  static link(cell, position) {
    const text = [cell.status !== "same" && cell.word, cell.text].filter(Boolean).join(": ");
    const label = `${cell.case} on ${cell.agent}: ${cell.word} ${cell.text}`;
    return el(
      "a", { href: `#${position}`, class: `${cell.tone} ${cell.news ? "fresh" : ""}`, tabindex: -1, "aria-label": label },
      el("span", { class: "sign" }, TONE_MARKS[cell.tone]), text,
    );
  }

  filter(text, onlyNews) {
    for (const row of this.rows) {
      row.node.hidden = !row.name.toLowerCase().includes(text.toLowerCase()) || (onlyNews && !row.news);
    }
    const none = `No case ${[text && `matches “${text}”`, onlyNews && "has news"].filter(Boolean).join(" and ")}.`;
    this.message.textContent = this.rows.some((row) => !row.node.hidden) ? "" : none;
    this.setTabStop();
  }

  shows(link) {
    return !link.closest("tr").hidden;
  }

  select(position) {
    this.selected.removeAttribute("aria-current");
    this.selected = this.links[position];
    this.selected.setAttribute("aria-current", "true");
    this.setTabStop();
  }

  setTabStop() {
    if (this.stop) this.stop.tabIndex = -1;
    this.stop = [this.selected, ...this.links].find((link) => this.shows(link));
    if (this.stop) this.stop.tabIndex = 0;
  }

  // Scrolls the matrix alone, so that a narrow page stays where it is.
  reveal() {
    const holder = byId("matrix");
    const [frame, box] = [holder, this.selected].map((node) => node.getBoundingClientRect());
    const corner = holder.querySelector("th").getBoundingClientRect();
    if (box.top < corner.bottom || box.bottom > frame.top + holder.clientHeight) {
      holder.scrollTop += box.top - (corner.bottom + frame.bottom - box.height) / 2;
    }
    if (box.left < corner.right || box.right > frame.left + holder.clientWidth) holder.scrollLeft += box.left - corner.right - 4;
    this.selected.focus({ preventScroll: true });
  }

  // Up and down go to the nearest cell of the next row, since a case may not run on every agent.
  neighbour(from, down, right) {
    const shown = this.rows.map((row) => row.node).filter((node) => !node.hidden);
    const links = [...(shown[shown.indexOf(from.closest("tr")) + down]?.querySelectorAll("a") ?? [])];
    if (right) return links[links.indexOf(from) + right];
    const distance = (link) => Math.abs(link.parentNode.cellIndex - from.parentNode.cellIndex);
    return links.sort((a, b) => distance(a) - distance(b))[0];
  }
}
