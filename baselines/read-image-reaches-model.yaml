format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: db9e6138c01d
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders: {ending: 2, image_sent: 2, canary: 2}
    figures: {turns: 2, seconds: 2.43}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: db9e6138c01d
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders: {ending: 2, image_sent: 2, canary: 2}
    figures: {turns: 2, seconds: 2.21}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: db9e6138c01d
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders: {ending: 2, image_sent: 2, canary: 2}
    figures: {turns: 2, seconds: 15.6}
  opencode:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.19.5
    fingerprint: db9e6138c01d
    run: "20261225-134918-459330-63df"
    model: scripted
    graders: {ending: 2, image_sent: 2, canary: 2}
    figures: {turns: 2, seconds: 68.3}
  copilot:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: db9e6138c01d
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders: {ending: 2, image_sent: 0, canary: 2}
    figures: {turns: 2, seconds: 13.9}
