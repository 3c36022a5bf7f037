hypothesis: A skill in `.agents/skills` is listed for the model.
tags: [probe, skill-loading, headline]
setup:
  files:
    # Some CLIs send a listing of the folders, so the name is matched only as a list entry.
    .agents/skills/marker-skill/SKILL.md: |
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
