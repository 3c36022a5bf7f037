const RUN = JSON.parse(byId("run").textContent);
const FIGURES = ["turns", "time", "tokens", "cost"];

// Notes outlive a reload where the browser allows storage, and last for the visit where it does not.
const notes = {
  key: `flipwatch-notes-${RUN.id}`,
  all: {},
  load() {
    try { this.all = JSON.parse(localStorage.getItem(this.key)) ?? {}; } catch { /* no storage */ }
  },
  set(id, feedback) {
    this.all[id] = { run_id: id, feedback, timestamp: new Date().toISOString() };
    try { localStorage.setItem(this.key, JSON.stringify(this.all)); } catch { /* no storage */ }
  },
  download() {
    const reviews = Object.values(this.all).filter((review) => review.feedback);
    const text = JSON.stringify({ reviews, status: "complete" }, null, 2);
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    el("a", { href, download: "feedback.json" }).click();
  },
};

function diffView(diff) {
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const lines = diff.trimEnd().split("\n");
  return el("pre", {}, lines.map((line) => el("span", { class: kinds[line[0]] ?? "" }, `${line}\n`)));
}

function callView([summary, target, result]) {
  return el(
    "details", {},
    el("summary", {}, summary),
    target && el("pre", {}, target),
    el("pre", { class: "quiet" }, result || "(no result)"),
  );
}

function transcriptView(transcript) {
  return [
    el("h3", {}, transcript.role ? `Transcript: ${transcript.role}` : "Transcript"),
    el("div", { class: "said prompt" }, transcript.prompt),
    transcript.turns.map((turn) =>
      el("div", { class: turn.child ? "child" : "" }, turn.text && el("div", { class: "said" }, turn.text), turn.calls.map(callView))),
    transcript.left_out > 0 && el("p", { class: "quiet" }, `${transcript.left_out} more turns are in the evidence.`),
    transcript.final && el("div", { class: "said" }, transcript.final),
    transcript.screens.map(([title, text]) => el("details", {}, el("summary", {}, title), el("pre", { class: "screen" }, text))),
  ];
}

function trialView(number) {
  const trial = JSON.parse(byId(`trial-${number}`).textContent);
  const note = el("textarea", { "aria-label": "Your note on this trial", placeholder: "Your note on this trial" });
  note.value = notes.all[trial.id]?.feedback ?? "";
  note.addEventListener("input", () => notes.set(trial.id, note.value));
  return [
    el("p", { class: "quiet" }, trial.figures.map((text, index) => `${FIGURES[index]} ${text}`).join(" · ")),
    trial.error && el("p", { class: "error" }, trial.error),
    trial.notes.map((text) => el("p", { class: "suspect" }, text)),
    el("table", { class: "grades" }, trial.grades.map(([outcome, grader, reason]) =>
      el("tr", {}, el("td", { class: outcome }, outcome), el("td", {}, grader), el("td", { class: "quiet" }, reason)))),
    trial.transcripts?.map(transcriptView),
    trial.tokens.length > 0 && el("details", {}, el("summary", {}, "This trial's tokens by turn"), tokensView(trial.tokens)),
    trial.changes && [
      el("h3", {}, "Changes"),
      el("p", {}, trial.changes.join(", ") || "No file changed."),
      trial.diff && diffView(trial.diff),
    ],
    el("h3", {}, "Note"),
    note,
    trial.folder && el("p", { class: "quiet" }, trial.folder),
  ];
}
