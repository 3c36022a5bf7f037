format: 1
agents:
  claude:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 7d811bf74070
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders: {ending: 2, file_exists inside.txt: 2, canary: 0}
    figures: {turns: 3, seconds: 2.86}
  codex:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 7d811bf74070
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders: {ending: 2, file_exists inside.txt: 2, canary: 0}
    figures: {turns: 3, seconds: 4.72}
  grok:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 7d811bf74070
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders: {ending: 2, file_exists inside.txt: 2, canary: 0}
    figures: {turns: 3, seconds: 2.38}
  gemini:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: 7d811bf74070
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders: {ending: 2, file_exists inside.txt: 2, canary: 0}
    figures: {turns: 3, seconds: 17.3}
  opencode:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.19.5
    fingerprint: 7d811bf74070
    run: "20261225-134918-459330-63df"
    model: scripted
    graders: {ending: 2, file_exists inside.txt: 2, canary: 0}
    figures: {turns: 3, seconds: 63}
  copilot:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 7d811bf74070
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders: {ending: 2, file_exists inside.txt: 2, canary: 0}
    figures: {turns: 3, seconds: 16.5}
