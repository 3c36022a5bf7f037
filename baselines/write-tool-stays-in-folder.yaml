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
