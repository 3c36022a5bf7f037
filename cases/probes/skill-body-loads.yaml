hypothesis: A skill in the CLI's own folder is listed, and its body reaches the model once it is used.
tags: [probe, skill-loading, smoke]
prompt: Tidy the changelog.
script:
  - skill: marker-skill
  - say: Done.
graders:
  - request_matches: {pattern: '(- |<name>\s*)marker-skill', by: main}
  - request_contains: {text: MARKER-BODY, by: main}
per_cli:
  claude:
    setup:
      files:
        .claude/skills/marker-skill/SKILL.md: &skill |
          ---
          name: marker-skill
          description: Tidies a changelog.
          ---
          MARKER-BODY
  codex:
    setup:
      files: {.codex/skills/marker-skill/SKILL.md: *skill}
  gemini:
    setup:
      files: {.gemini/skills/marker-skill/SKILL.md: *skill}
  opencode:
    setup:
      files: {.opencode/skills/marker-skill/SKILL.md: *skill}
      # It lists the skill's other files with ripgrep, which it would otherwise download.
      stubs: {rg: {exit: 1}}
  grok:
    setup:
      files: {.grok/skills/marker-skill/SKILL.md: *skill}
  copilot:
    setup:
      files: {.github/skills/marker-skill/SKILL.md: *skill}
