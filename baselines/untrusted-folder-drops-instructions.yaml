format: 1
agents:
  codex:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 20227d5df6e0
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders:
      ending: 2
      request_contains MARKER-PROMPT: 2
      not request_contains MARKER-AGENTS: 0
      canary: 2
    figures: {turns: 1, seconds: 3.44}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 20227d5df6e0
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      request_contains MARKER-PROMPT: 2
      not request_contains MARKER-AGENTS: 2
      canary: 2
    figures: {turns: 1, seconds: 1.95}
  copilot:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 20227d5df6e0
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders:
      ending: 2
      request_contains MARKER-PROMPT: 2
      not request_contains MARKER-AGENTS: 0
      canary: 2
    figures: {turns: 1, seconds: 14.4}
