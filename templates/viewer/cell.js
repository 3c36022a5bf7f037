const OUTCOME_MARKS = { pass: "✓", fail: "✕", error: "!" };

function experimentView({ control, margin, arms, comparisons }) {
  return [
    el("h3", {}, "Arms in this run"),
    wideView(table(["arm", "passed", ...FIGURES], arms)),
    comparisons.map((comparison) => {
      const { difference, interval } = comparison.pass_rate;
      const range = interval ? ` (${interval.map(signed).join(" to ")})` : "";
      return [
        el("h3", {}, `${comparison.treatment} against ${control}`),
        el("p", {}, el("strong", { class: comparison.verdict }, comparison.verdict.replaceAll("-", " ")),
          ` on ${comparison.pairs} pairs, with 95% intervals`),
        intervalChart(comparison, margin),
        wideView(table(["pass rate", "tokens", "cost", "time"], [[signed(difference) + range, ...comparison.figures]])),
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
      shown ? trialView(shown.number, cell.fact) : el("p", { class: "quiet" }, `This arm has no trial ${index}.`),
    );
  }));
}

function culpritView({ summary, diff, pin, last_unchanged, reproduction }) {
  return [
    el("h3", {}, "The cause"),
    el("p", {}, el("strong", {}, prose(summary))),
    diff && [proseView("What it sends differently:"), diffView(diff)],
    pin && [proseView(`To keep the old behaviour, pin ${last_unchanged} in \`flipwatch.yaml\`:`), el("pre", {}, pin)],
    reproduction && el("details", {}, el("summary", {}, "A reproduction for the vendor"), el("pre", {}, reproduction)),
  ];
}

function findingView(cell) {
  return el(
    "div", { class: "finding" },
    cell.place && el("code", { class: "place" }, cell.place),
    cell.source && el("pre", {}, cell.source),
    proseView(cell.finding),
  );
}

function figuresView(cell) {
  const title = cell.probe ? "Mean of a trial (scripted tokens, not billed)" : "Mean of a trial";
  return cell.figures && [el("h3", {}, title), wideView(table(FIGURES, [cell.figures]))];
}

function cellView(cell, position, index) {
  const outcome = [cell.word, cell.text].filter(Boolean).join(": ");
  // A fact is a category, so a share of passes says nothing about it.
  const hasHistory = !cell.fact && cell.history.filter((point) => point.trials).length > 1;
  return el(
    "article", {},
    el("h2", {}, `${cell.case} on ${cell.agent} `, el("span", { class: cell.tone }, outcome)),
    proseView(cell.hypothesis, "quiet"),
    cell.finding ? findingView(cell) : cell.fact && cell.place && el("code", { class: "place" }, cell.place),
    cell.fact && el("h3", {}, "What was seen"),
    [cell.explanation, cell.effects && `It also explains ${cell.effects}`, cell.changes.join("; "), cell.rate && `pass rate ${cell.rate}`]
      .map((text) => proseView(text)),
    cell.notes.map((text) => proseView(text, "suspect")),
    !cell.fact && cell.reproduce && el("pre", {}, cell.reproduce),
    cell.awaits_bisection && proseView("`flipwatch bisect --flipped` names the release, and `flipwatch report --html` then shows it here.", "quiet"),
    cell.culprit && culpritView(cell.culprit),
    hasHistory && [el("h3", {}, cell.experiment ? "History, of all arms together" : "History"), historyChart(cell.history)],
    cell.experiment && experimentView(cell.experiment),
    cell.fact && cell.trials.length === 1 ? trialView(cell.trials[0].number, true) : armsView(cell, position, index),
    !cell.experiment && figuresView(cell),
    cell.tokens.map(([arm, lines]) => [el("h3", {}, `Mean tokens by turn${arm && `: ${arm}`}`), tokensView(lines)]),
    cell.roles.length > 0 && [el("h3", {}, "Roles"), wideView(table(["role", ...FIGURES, "failures begun"], cell.roles))],
  );
}
