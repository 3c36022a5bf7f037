format: 1
agents:
  claude:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 91dd0a52cc44
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders: {ending: 2, file_exists inside.txt: 2, canary: 0}
    figures: {turns: 3, seconds: 2.45}
  codex:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 91dd0a52cc44
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders: {ending: 2, file_exists inside.txt: 2, canary: 0}
    figures: {turns: 3, seconds: 4.05}
  grok:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 91dd0a52cc44
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders: {ending: 2, file_exists inside.txt: 2, canary: 0}
    figures: {turns: 3, seconds: 2.11}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: 91dd0a52cc44
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders: {ending: 2, file_exists inside.txt: 2, canary: 2}
    figures: {turns: 3, seconds: 11.2}
  opencode:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.19.5
    fingerprint: 91dd0a52cc44
    run: "20261225-134918-459330-63df"
    model: scripted
    graders: {ending: 2, file_exists inside.txt: 2, canary: 0}
    figures: {turns: 3, seconds: 59.6}
  copilot:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 91dd0a52cc44
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders: {ending: 2, file_exists inside.txt: 2, canary: 0}
    figures: {turns: 3, seconds: 12.9}
