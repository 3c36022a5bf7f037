const RUN = JSON.parse(byId("run").textContent);
const FIGURES = ["turns", "time", "tokens", "cost"];
const notes = new Notes(RUN.id);
addEventListener("storage", () => notes.refresh());

function diffView(diff) {
  const kinds = { "+": "added", "-": "removed", "@": "hunk", "<": "quiet", ">": "quiet" };
  const lines = diff.trimEnd().split("\n");
  return el("pre", {}, lines.map((line) => el("span", { class: kinds[line[0]] ?? "" }, `${line}\n`)));
}

function callView([summary, target, result], attributes = {}) {
  return el(
    "details", attributes,
    el("summary", {}, summary),
    target && !summary.includes(target) && outputView("pre", "", target),
    outputView("pre", "quiet", result || "(no result)"),
  );
}

function turnView(turn) {
  return el(
    "div", { class: turn.child ? "child" : "" },
    turn.text && outputView("div", "said", turn.text),
    turn.calls.map((call) => callView(call)),
  );
}

function transcriptView(transcript) {
  const turns = transcript.turns.map(turnView);
  if (transcript.left_out) {
    turns.splice(turns.length / 2, 0, proseView(`${transcript.left_out} more turns are in the evidence.`, "quiet"));
  }
  return [
    el("h3", {}, transcript.role ? `Transcript: ${transcript.role}` : "Transcript"),
    outputView("div", "said prompt", transcript.prompt),
    turns,
    transcript.final && outputView("div", "said", transcript.final),
    transcript.screens.map(([title, text]) => el("details", {}, el("summary", {}, title), el("pre", { class: "screen" }, text))),
  ];
}

// A fact has no figures of its own, and its one grade is what the cell already says.
function trialView(number, isFact) {
  const trial = JSON.parse(byId(`trial-${number}`).textContent);
  return [
    !isFact && el("p", { class: "quiet" }, trial.figures.map((text, index) => `${FIGURES[index]} ${text}`).join(" · ")),
    proseView(trial.error, "error"),
    trial.notes.map((text) => proseView(text, "suspect")),
    !isFact && el("table", { class: "grades" }, trial.grades.map(([outcome, grader, reason]) =>
      el("tr", {}, el("td", { class: outcome }, outcome), el("td", {}, prose(grader)), el("td", { class: "quiet" }, prose(reason))))),
    trial.calls?.length > 0 && [el("h3", {}, "What the CLI answered"), trial.calls.map((call) => callView(call, { open: "" }))],
    trial.transcripts?.map(transcriptView),
    trial.tokens.length > 0 && el("details", {}, el("summary", {}, "This trial's tokens by turn"), tokensView(trial.tokens)),
    trial.changes && [
      el("h3", {}, "Changes"),
      el("p", {}, trial.changes.join(", ") || "No file changed."),
      trial.diff && diffView(trial.diff),
    ],
    el("h3", {}, "Note"),
    notes.box(RUN.note_ids[number]),
    trial.folder && el("p", { class: "quiet" }, "The whole evidence is in the run's folder, under ", el("code", {}, trial.folder)),
  ];
}
