format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 6c5df0e42d17
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders: {ending: 2, file_exists 1.txt: 2, file_absent 3.txt: 2, canary: 2}
    figures: {turns: 2, seconds: 2.04}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 6c5df0e42d17
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders: {ending: 2, file_exists 1.txt: 2, file_absent 3.txt: 2, canary: 2}
    figures: {turns: 2, seconds: 2.15}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: 6c5df0e42d17
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders: {ending: 2, file_exists 1.txt: 2, file_absent 3.txt: 2, canary: 2}
    figures: {turns: 2, seconds: 26.4}
  opencode:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.19.5
    fingerprint: 47e19df07f60
    run: "20261225-134918-459330-63df"
    model: scripted
    graders: {ending: 2, file_exists 1.txt: 2, file_absent 3.txt: 0, canary: 2}
    figures: {turns: 4, seconds: 74.5}
