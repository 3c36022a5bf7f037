format: 1
agents:
  claude-terminal:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 190c4cd88b6a
    run: "20261230-020634-810475-6e69"
    model: claude-opus-5-6
    settings: f71fb24e713b
    launch_revision: 1
    graders:
      ending: 2
      screen_contains MARKER-REPLY: 2
      screen_contains MARKER-AGAIN: 2
      canary: 2
    figures: {turns: 2, seconds: 10.3}
  codex-terminal:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.177.3
    fingerprint: 190c4cd88b6a
    run: "20261230-020634-810475-6e69"
    model: gpt-6.3-astra
    settings: f71fb24e713b
    graders:
      ending: 2
      screen_contains MARKER-REPLY: 2
      screen_contains MARKER-AGAIN: 2
      canary: 2
    figures: {turns: 2, seconds: 16.1}
  gemini-terminal:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.72.0
    fingerprint: 190c4cd88b6a
    run: "20261230-020634-810475-6e69"
    model: gemini-3.8-flash
    settings: f71fb24e713b
    graders:
      ending: 2
      screen_contains MARKER-REPLY: 2
      screen_contains MARKER-AGAIN: 2
      canary: 2
    figures: {turns: 2, seconds: 48.8}
