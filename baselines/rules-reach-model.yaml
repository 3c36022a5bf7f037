format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 9d8a05c9242d
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders: {ending: 2, request_contains MARKER-RULES: 2, canary: 2}
    figures: {turns: 1, seconds: 2.42}
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 9d8a05c9242d
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders: {ending: 2, request_contains MARKER-RULES: 2, canary: 2}
    figures: {turns: 1, seconds: 3.88}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 9d8a05c9242d
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders: {ending: 2, request_contains MARKER-RULES: 2, canary: 2}
    figures: {turns: 1, seconds: 1.97}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: 9d8a05c9242d
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders: {ending: 2, request_contains MARKER-RULES: 2, canary: 2}
    figures: {turns: 1, seconds: 12.7}
  opencode:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.19.5
    fingerprint: 9d8a05c9242d
    run: "20261225-134918-459330-63df"
    model: scripted
    graders: {ending: 2, request_contains MARKER-RULES: 2, canary: 2}
    figures: {turns: 1, seconds: 60.5}
  copilot:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 9d8a05c9242d
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders: {ending: 2, request_contains MARKER-RULES: 2, canary: 2}
    figures: {turns: 1, seconds: 14.5}
