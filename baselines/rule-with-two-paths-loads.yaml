format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: fd424858c5ea
    run: "20261230-014833-859220-a57e"
    model: claude-opus-5-6
    launch_revision: 1
    graders: {ending: 2, request_contains Give every public function: 2, canary: 2}
    figures: {turns: 2, seconds: 3.68}
