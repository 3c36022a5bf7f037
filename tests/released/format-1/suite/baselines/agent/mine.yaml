format: 1
agents:
  mine:
    kind: agent
    expected: steady
    passed: 22
    trials: 22
    since: 2024-01-08
    version: 2.0.0
    run: "20240108-020000-652716-0249"
    figures: {earlier_rate: 0.9977}
    summary: "+27.3 points (95% interval +12.4 to +27.3)"
