format: 1
agents:
  gemini-terminal:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.72.0
    fingerprint: e3686b7284ff
    run: "20261230-020634-810475-6e69"
    model: gemini-3.8-flash
    settings: f71fb24e713b
    graders:
      ending: 2
      file_exists made.txt: 2
      file_exists hook-ran.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 28.7}
  gemini-acp:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 0.72.0
    fingerprint: e3686b7284ff
    run: "20261230-020634-810475-6e69"
    model: gemini-3.8-flash
    settings: 75ef105c699c
    graders:
      ending: 2
      file_exists made.txt: 2
      file_exists hook-ran.txt: 0
      canary: 2
    figures: {turns: 2, seconds: 15.5}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.72.0
    fingerprint: e3686b7284ff
    run: "20261230-021438-091882-9d17"
    model: gemini-3.8-flash
    graders:
      ending: 2
      file_exists made.txt: 2
      file_exists hook-ran.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 15}
