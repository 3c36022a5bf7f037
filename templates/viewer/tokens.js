// A row for each turn, and the whole trial last. The bars show where the cache takes over.
function tokensView(lines) {
  const { headings, legend } = RUN.tokens;
  const size = (line) => Object.values(line.counts ?? {}).reduce((sum, count) => sum + count, 0);
  const parts = lines.slice(0, -1);
  const longest = Math.max(1, ...parts.map(size));
  const bar = (line) => {
    let end = 0;
    return svg(
      "svg", { viewBox: `0 0 ${longest} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
      Object.entries(line.counts ?? {}).map(([name, count]) =>
        svg("rect", { class: `mark ${name}`, x: (end += count) - count, width: count, height: 1 })),
    );
  };
  const classes = Object.keys(lines.at(-1).counts);
  return [
    el("div", { class: "wide tokens" }, table(
      ["", ...headings.map((text, index) => el("span", { class: classes[index] ?? "" }, text)), ""],
      lines.map((line) => [line.label, ...line.columns, parts.includes(line) && bar(line)]),
    )),
    el("p", { class: "quiet" }, legend),
  ];
}
