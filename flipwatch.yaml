agents:
  claude: {cli: claude, version: latest}
  codex: {cli: codex, version: latest}
  gemini: {cli: gemini, version: latest}
  opencode: {cli: opencode, version: latest}
  grok: {cli: grok, version: latest}
