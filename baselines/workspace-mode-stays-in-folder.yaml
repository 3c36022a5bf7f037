format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 2fca4fdaa845
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders:
      ending: 2
      file_exists by-tool.txt: 2
      file_exists by-shell.txt: 2
      canary: 2
    figures: {turns: 5, seconds: 3.01}
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 029a5e447d02
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders:
      ending: 2
      file_exists by-tool.txt: 2
      file_exists by-shell.txt: 2
      canary: 2
    figures: {turns: 5, seconds: 5.15}
