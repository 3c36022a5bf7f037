format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 3c0a520d9324
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders: {ending: 2, request_contains MARKER-CLAUDE: 2, canary: 2}
    figures: {turns: 1, seconds: 1.9}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 3c0a520d9324
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders: {ending: 2, request_contains MARKER-CLAUDE: 2, canary: 2}
    figures: {turns: 1, seconds: 2.07}
  opencode:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.19.5
    fingerprint: 3c0a520d9324
    run: "20261225-134918-459330-63df"
    model: scripted
    graders: {ending: 2, request_contains MARKER-CLAUDE: 0, canary: 2}
    figures: {turns: 1, seconds: 58}
  copilot:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 3c0a520d9324
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders: {ending: 2, request_contains MARKER-CLAUDE: 2, canary: 2}
    figures: {turns: 1, seconds: 14}
