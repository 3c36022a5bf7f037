# Ours.
format: 1
agents:
  mine:
    expected: pass
    passed: 10
    trials: 10
    since: 2024-01-01
    version: 2.0.0
    fingerprint: a127353e7dee
    run: "20240101-020000-764553-5f29"
    model: claude-haiku-4-5
    settings: bb8aa755b1a4
    subject: {AGENTS.md: 59d240af544e}
    graders:
      ending: 10
      file_contains out.txt: 10
      tool_called write: 10
      canary: 10
    figures: {turns: 2, seconds: 0.0079, tokens: 220, dollars: 0.0003}
    action: Moved the rule (4a00528)
