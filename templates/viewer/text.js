// What a long text shows of its start and of its end, in lines and in characters.
const UNFOLDED = { start: [4, 400], end: [8, 800] };

// One of flipwatch's messages, whose backticks mark names.
function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? el("code", {}, part) : part));
}

// As the explanations and the baselines give a difference in pass rate.
const signed = (difference) => `${difference <= -0.005 ? "-" : "+"}${Math.abs(difference).toFixed(2)}`;

const proseView = (text, style = "") => text && el("p", { class: style }, prose(text));

// What an agent or a tool wrote. The middle of a long text is folded, since the end says how it went.
function outputView(tag, style, text) {
  const lines = text.trimEnd().split("\n");
  const whole = lines.join("\n");
  const start = lines.slice(0, UNFOLDED.start[0]).join("\n").slice(0, UNFOLDED.start[1]);
  const end = lines.slice(-UNFOLDED.end[0]).join("\n").slice(-UNFOLDED.end[1]);
  const middle = whole.slice(start.length, whole.length - end.length).replace(/^\n|\n$/g, "");
  const count = middle.split("\n").length;
  if (count < 10 && middle.length < 1000) return el(tag, { class: style }, text);
  const size = count < 10 ? `${middle.length} more characters` : `${count} more lines`;
  return el("pre", { class: style }, start, el("details", {}, el("summary", {}, size), middle), end);
}

const wideView = (node) => el("div", { class: "wide" }, node);
