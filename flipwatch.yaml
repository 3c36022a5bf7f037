agents:
  claude: {cli: claude, version: latest}
  codex: {cli: codex, version: latest}
  gemini: {cli: gemini, version: latest}
  opencode: {cli: opencode, version: latest}
  grok: {cli: grok, version: latest}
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
