// A chart is drawn at the width that it gets, since scaling it down would shrink its labels.
const chartWidth = () => Math.max(240, Math.min(640, byId("detail").clientWidth - 40));

// Each run's share of passes, with a dashed line wherever the release changed.
function historyChart(history) {
  const points = history.filter((point) => point.trials);
  const whole = chartWidth();
  const [left, right, top, bottom] = [40, whole - 10, 22, 92];
  const x = (index) => left + ((index + 0.5) * (right - left)) / points.length;
  const y = (share) => bottom - share * (bottom - top);
  const share = (point) => point.passed / point.trials;
  let labelledTo = -Infinity;
  const releases = points.map((point, index) => {
    if (!point.version || point.version === points[index - 1]?.version) return null;
    const at = x(index - 0.5);
    const label = point.version.slice(0, 16);
    const width = 7 * label.length;
    const start = Math.min(at + 3, whole - width);
    const fits = start >= labelledTo;
    if (fits) labelledTo = start + width;
    return [
      svg("line", { class: "release", x1: at, x2: at, y1: 14, y2: bottom }, svg("title", {}, point.version)),
      fits && svg("text", { x: start, y: 11 }, label),
    ];
  });
  return svg(
    "svg", { viewBox: `0 0 ${whole} 112`, role: "img", "aria-label": `Passes in the last ${points.length} runs` },
    [0, 1].map((level) => [
      svg("line", { class: "axis", x1: left, x2: right, y1: y(level), y2: y(level) }),
      svg("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, `${level * 100}%`),
    ]),
    releases,
    svg("polyline", { class: "trend", points: points.map((p, i) => `${x(i)},${y(share(p))}`).join(" ") }),
    points.map((point, index) => {
      const kind = share(point) >= 0.8 ? "pass" : share(point) <= 0.2 ? "fail" : "flaky";
      const radius = Math.min(2.5 + Math.sqrt(point.trials) / 1.5, 6);
      const words = `${point.day}: ${point.passed} of ${point.trials} ${point.version ?? ""}`;
      return svg("circle", { class: `mark ${kind}`, cx: x(index), cy: y(share(point)), r: radius }, svg("title", {}, words));
    }),
    svg("text", { x: left, y: 109 }, points[0].day),
    svg("text", { x: right, y: 109, "text-anchor": "end" }, points.at(-1).day),
  );
}

// For a suite's own cell.js that was written for an earlier viewer.
const inPoints = (difference) => `${difference < 0 ? "" : "+"}${Math.round(difference * 100)}`;

// A difference in pass rate and its interval, over the band that counts as no effect.
function intervalChart(comparison, margin) {
  const whole = chartWidth();
  const x = (difference) => whole / 2 + difference * (whole / 2 - 24);
  const { difference, interval } = comparison.pass_rate;
  const [low, high] = interval ?? [difference, difference];
  return svg(
    "svg", { viewBox: `0 0 ${whole} 48`, role: "img", "aria-label": `From ${signed(low)} to ${signed(high)}` },
    svg("rect", { class: "margin", x: x(-margin), width: x(margin) - x(-margin), y: 2, height: 28 }),
    [-1, -0.5, 0, 0.5, 1].map((tick) => [
      svg("line", { class: "axis", x1: x(tick), x2: x(tick), y1: 2, y2: 30 }),
      svg("text", { x: x(tick), y: 44, "text-anchor": "middle" }, tick ? signed(tick) : "0"),
    ]),
    svg("line", { class: `range ${comparison.verdict}`, x1: x(low), x2: x(high), y1: 16, y2: 16 }),
    svg("circle", { class: `mark ${comparison.verdict}`, cx: x(difference), cy: 16, r: 5 }),
  );
}
