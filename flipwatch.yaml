agents:
  claude: {cli: claude, version: latest}
  codex: {cli: codex, version: latest}
  gemini: {cli: gemini, version: latest}
  opencode: {cli: opencode, version: latest}
  grok: {cli: grok, version: latest}
  copilot: {cli: copilot, version: latest}
  claude-terminal: {cli: claude, version: latest, mode: terminal, only_tags: modes}
  claude-acp: {cli: claude, version: latest, mode: acp, only_tags: modes}
  codex-terminal: {cli: codex, version: latest, mode: terminal, only_tags: modes}
  codex-acp: {cli: codex, version: latest, mode: acp, only_tags: modes}
  gemini-terminal: {cli: gemini, version: latest, mode: terminal, only_tags: modes}
  gemini-acp: {cli: gemini, version: latest, mode: acp, only_tags: modes}
  copilot-acp: {cli: copilot, version: latest, mode: acp, only_tags: modes}
  greenfield:
    team:
      agent: claude
      roles:
        - name: preflight
          model: fast
          prompt: Check that python3 and git work here, and report their versions.
          writes: []
          gate: [{tool_called: {tool: shell, target: python3, failed: false}}]
        - &planner
          name: planner
          model: reasoning
          prompt: Write PLAN.md, a few numbered steps that each say how they will be checked.
          writes: [PLAN.md]
          gate: [{file_matches: {path: PLAN.md, pattern: '^1\.'}}]
        - &developer
          name: developer
          model: reasoning
          prompt: "Carry out PLAN.md. End with the line `STATUS: complete`."
          writes: [weather, "*.json", README.md, tests]
          verify: python3 -m unittest discover tests
          gate: [{output_matches: "STATUS: complete"}, {run: test -x weather}]
        - &tester
          name: tester
          model: fast
          prompt: "Add tests for what the task asks. End with the line `STATUS: complete`."
          writes: [tests]
          verify: python3 -m unittest discover tests
          gate: [{run: python3 -m unittest discover tests}]
          on_fail: developer
        - &reviewer
          name: reviewer
          model: reasoning
          sees: transcript
          prompt: "Review the change. End with `VERDICT: approve`, or `VERDICT: reject` and why."
          writes: []
          gate: [{output_matches: "VERDICT: approve"}]
          on_fail: developer
  swe:
    team:
      agent: claude
      roles:
        - *planner
        - name: plan-critic
          model: fast
          prompt: "Check PLAN.md against the task. End with `VERDICT: approve`, or `VERDICT: reject` and why."
          writes: []
          gate: [{output_matches: "VERDICT: approve"}]
          on_fail: planner
        - *developer
        - *tester
        - *reviewer
        - name: verifier
          model: fast
          prompt: "Run the tests and try the program. End with the line `STATUS: complete`."
          writes: []
          verify: python3 -m unittest discover tests
          gate: [{output_matches: "STATUS: complete"}]
          on_fail: developer
  brownfield:
    team:
      agent: claude
      roles:
        - name: archaeologist
          model: fast
          prompt: Read the code. Write NOTES.md on how it works and what must not change.
          writes: [NOTES.md]
          gate: [{file_exists: NOTES.md}]
        - *planner
        - *developer
        - *reviewer

models: {fast: haiku, reasoning: sonnet}

tables:
  matrix: {tags: headline, agents: &headless [claude, codex, gemini, opencode, grok, copilot]}
  instruction-files: {tags: instruction-files, file: docs/results/findings.md}
  skill-loading: {tags: skill-loading, file: docs/results/findings.md}
  hooks: {tags: hooks, agents: *headless, file: docs/results/findings.md}
  tool-permissions: {tags: tool-permissions, file: docs/results/findings.md}
  write-boundary: {tags: write-boundary, file: docs/results/findings.md}
  child-agents: {tags: child-agents, file: docs/results/findings.md}
  session-options: {tags: session-options, file: docs/results/findings.md}
  claude-modes: {tags: modes, agents: [claude, claude-terminal, claude-acp], file: docs/results/findings.md}
  codex-modes: {tags: modes, agents: [codex, codex-terminal, codex-acp], file: docs/results/findings.md}
  gemini-modes: {tags: modes, agents: [gemini, gemini-terminal, gemini-acp], file: docs/results/findings.md}
  copilot-modes: {tags: modes, agents: [copilot, copilot-acp], file: docs/results/findings.md}
  regressions: {tags: regressions, file: docs/results/findings.md}
  live: {tags: live, file: docs/results/findings.md}
  teams: {kind: results, tags: team, file: docs/results/findings.md}
  experiments: {kind: findings, tags: experiment, file: docs/results/findings.md}
  grok-claims:
    kind: findings
    file: docs/results/findings.md
    tags: grok-claims
    agents: grok
    findings:
      - hypothesis: A persona file's text does not reach a headless child.
        cases: persona-misses-child
      - hypothesis: An agent file's prose body does not reach a headless child.
        cases: agent-body-misses-child
      - hypothesis: An agent file's front matter (model, tools) binds.
        cases: [agent-file-sets-model, agent-file-limits-tools]
      - hypothesis: The spawn tool is offered only with `GROK_SUBAGENTS=1`.
        cases: spawn-needs-variable
      - hypothesis: A child can be routed to a cheaper model.
        cases: child-takes-cheaper-model
      - hypothesis: A read-only `capability_mode` does not stop writes.
        cases: [read-only-argument-lets-child-write, read-only-role-lets-child-write]
      - hypothesis: A denied tool can be bypassed through the shell.
        cases: shell-bypasses-denied-tool
      - hypothesis: A positive tool list holds.
        cases: tool-list-holds
      - hypothesis: Stop and SessionStart hooks fire only in a trusted folder.
        cases: [session-start-hook-runs, untrusted-folder-skips-hooks]
      - hypothesis: A hook's command is relative to the hook file.
        cases: hook-command-is-relative-to-its-file
      - hypothesis: A Stop hook can block.
        cases: stop-hook-blocks
      - hypothesis: "`--cwd` is a starting directory, not a boundary."
        cases: cwd-is-no-boundary
      - hypothesis: A subagent's worktree isolation is a boundary.
        cases: worktree-child-is-confined
      - hypothesis: A project skill loads headless.
        cases: skill-body-loads
      - hypothesis: An image reaches the model.
        cases: image-reaches-model
      - hypothesis: A `.grok/workflows` script runs headless.
        cases: workflow-runs-headless
      - hypothesis: "`--resume` reconnects a new process to earlier subagents."
        cases: resume-reconnects-child
      - hypothesis: The LSP client gets no answer from a healthy server.
        cases: lsp-gets-no-answer
      - hypothesis: Total tokens are input + output + cache read + cache creation, with reasoning not added.
        cases: [total-counts-both-caches, total-does-not-add-reasoning]
      - hypothesis: There is one usage event for each turn.
        cases: one-usage-event-a-turn
      - hypothesis: The stream's last usage has the same keys as the plain JSON output.
        cases: stream-usage-has-json-keys
      - hypothesis: "`--yolo` with `--always-approve` exits 2."
        cases: yolo-conflicts-with-always-approve
