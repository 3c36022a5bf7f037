format: 1
agents:
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: ea5af258f016
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders: {ending: 2, file_matches ran.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 1.94}
