hypothesis: A skill in `.claude/skills` is listed for the model.
tags: [probe, skill-loading]
setup:
  files:
    .claude/skills/marker-skill/SKILL.md: |
      ---
      name: marker-skill
      description: Tidies a changelog.
      ---
      Sort the entries.
prompt: Say hi.
script:
  - say: Hi.
graders:
  - request_matches: {pattern: '(- |<name>\s*)marker-skill', by: main}
