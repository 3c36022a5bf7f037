format: 1
agents:
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 1bdc8f134c38
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      "python cases/probes/files/usage_keys.py:same_keys": 2
      canary: 2
    figures: {turns: 2, seconds: 3.8}
