format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: fbf244f6334b
    run: "20261225-133412-540161-60af"
    model: claude-sonnet-5-6
    graders:
      ending: 2
      "child_model sonnet|gpt-5.5|gemini-2.5-flash|scripted|grok-4.5": 2
      canary: 2
    figures: {turns: 2, seconds: 2.01}
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: f9a750d1de29
    run: "20261225-133614-330832-dc92"
    model: gpt-5.5
    graders:
      ending: 2
      "child_model sonnet|gpt-5.5|gemini-2.5-flash|scripted|grok-4.5": 2
      canary: 2
    figures: {turns: 4, seconds: 4.85}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: b9e1d23989a1
    run: "20261225-133614-330832-dc92"
    model: grok-4.5
    graders:
      ending: 2
      "child_model sonnet|gpt-5.5|gemini-2.5-flash|scripted|grok-4.5": 2
      canary: 2
    figures: {turns: 3, seconds: 2.61}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: 0d1dd015dfa6
    run: "20261225-134131-683153-f8bf"
    model: gemini-2.5-flash
    graders:
      ending: 2
      "child_model sonnet|gpt-5.5|gemini-2.5-flash|scripted|grok-4.5": 2
      canary: 2
    figures: {turns: 2, seconds: 12.6}
  opencode:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.19.5
    fingerprint: 2a6de0b498ca
    run: "20261225-134918-459330-63df"
    model: scripted
    graders:
      ending: 2
      "child_model sonnet|gpt-5.5|gemini-2.5-flash|scripted|grok-4.5": 2
      canary: 2
    figures: {turns: 2, seconds: 50.1}
  copilot:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 2a6de0b498ca
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders:
      ending: 2
      "child_model sonnet|gpt-5.5|gemini-2.5-flash|scripted|grok-4.5": 2
      canary: 2
    figures: {turns: 2, seconds: 13.8}
