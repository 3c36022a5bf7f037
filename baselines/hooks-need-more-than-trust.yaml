format: 1
agents:
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 1867786791c9
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders:
      ending: 2
      "the project's own config.toml was applied": 2
      file_absent hook-ran.txt: 2
      canary: 2
    figures: {turns: 1, seconds: 4.48}
