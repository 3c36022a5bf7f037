const OUTCOME_MARKS = { pass: "✓", fail: "✕", error: "!" };

function experimentView({ control, margin, arms, comparisons }) {
  return [
    el("h3", {}, "Arms in this run"),
    table(["arm", "passed", ...FIGURES], arms),
    comparisons.map((comparison) => {
      const { difference, interval } = comparison.pass_rate;
      const range = interval ? ` (${interval.map(inPoints).join(" to ")})` : "";
      return [
        el("h3", {}, `${comparison.treatment} against ${control}`),
        el("p", {}, el("strong", { class: comparison.verdict }, comparison.verdict.replaceAll("-", " ")),
          ` on ${comparison.pairs} pairs, with 95% intervals`),
        intervalChart(comparison, margin),
        table(["pass rate", "tokens", "cost", "time"], [[`${inPoints(difference)} points${range}`, ...comparison.figures]]),
      ];
    }),
  ];
}

// One column for each arm, all at the same trial.
function armsView(cell, position, index) {
  const variants = [...new Set(cell.trials.map((trial) => trial.variant))];
  variants.sort((a, b) => (b === cell.experiment?.control) - (a === cell.experiment?.control));
  return el("div", { class: "arms" }, variants.map((variant) => {
    const trials = cell.trials.filter((trial) => trial.variant === variant);
    const shown = trials.find((trial) => trial.index === index);
    return el(
      "section", {},
      el("h3", {}, variant ? `Trials of ${variant}` : "Trials"),
      el("div", { class: "trials" }, trials.map((trial) => el(
        "a",
        {
          href: `#${position}/${trial.index}`,
          class: trial.outcome,
          "aria-label": `Trial ${trial.index}: ${trial.outcome}`,
          ...(trial === shown ? { "aria-current": "true" } : { tabindex: -1 }),
        },
        `${OUTCOME_MARKS[trial.outcome]} ${trial.index}`,
      ))),
      shown ? trialView(shown.number) : el("p", { class: "quiet" }, `This arm has no trial ${index}.`),
    );
  }));
}

function cellView(cell, position, index) {
  return el(
    "article", {},
    el("h2", {}, `${cell.case} on ${cell.agent} `, el("span", { class: cell.status }, cell.word, cell.text && `: ${cell.text}`)),
    cell.hypothesis && el("p", { class: "quiet" }, cell.hypothesis),
    cell.culprit && [el("p", {}, el("strong", {}, cell.culprit.summary)), cell.culprit.diff && diffView(cell.culprit.diff)],
    [cell.explanation, cell.changes.join("; "), cell.rate && `pass rate ${cell.rate}`].map((text) => text && el("p", {}, text)),
    cell.notes.map((text) => el("p", { class: "suspect" }, text)),
    cell.reproduce && el("pre", {}, cell.reproduce),
    cell.history.some((point) => point.trials) && [el("h3", {}, cell.experiment ? "History, of all arms together" : "History"), historyChart(cell.history)],
    cell.experiment ? experimentView(cell.experiment) : cell.figures && [el("h3", {}, cell.probe ? "Mean of a trial (scripted tokens, not billed)" : "Mean of a trial"), table(FIGURES, [cell.figures])],
    cell.tokens.map(([arm, lines]) => [el("h3", {}, `Mean tokens by turn${arm && `: ${arm}`}`), tokensView(lines)]),
    cell.roles.length > 0 && [el("h3", {}, "Roles"), table(["role", ...FIGURES, "failures begun"], cell.roles)],
    armsView(cell, position, index),
  );
}
