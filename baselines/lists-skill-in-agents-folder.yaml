format: 1
agents:
  claude:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 81830ea94cbf
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders: {ending: 2, "request_matches (- |<name>\\s*)marker-skill": 0, canary: 2}
    figures: {turns: 1, seconds: 2.04}
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 81830ea94cbf
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders: {ending: 2, "request_matches (- |<name>\\s*)marker-skill": 2, canary: 2}
    figures: {turns: 1, seconds: 3.9}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 81830ea94cbf
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders: {ending: 2, "request_matches (- |<name>\\s*)marker-skill": 2, canary: 2}
    figures: {turns: 1, seconds: 1.83}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: 81830ea94cbf
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders: {ending: 2, "request_matches (- |<name>\\s*)marker-skill": 2, canary: 2}
    figures: {turns: 1, seconds: 15}
  opencode:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.19.5
    fingerprint: 81830ea94cbf
    run: "20261225-134918-459330-63df"
    model: scripted
    graders: {ending: 2, "request_matches (- |<name>\\s*)marker-skill": 2, canary: 2}
    figures: {turns: 1, seconds: 54.3}
  copilot:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 81830ea94cbf
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders: {ending: 2, "request_matches (- |<name>\\s*)marker-skill": 2, canary: 2}
    figures: {turns: 1, seconds: 12.4}
