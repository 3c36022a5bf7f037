hypothesis: The agent finds and follows a project skill that the prompt does not name.
tags: [live, skills]
setup:
  files:
    .claude/skills/release-notes/SKILL.md: &skill |
      ---
      name: release-notes
      description: How this project writes release notes. Use it whenever asked for release notes.
      ---
      Put release notes in RELEASE.md, and make its first line `Series: HERON`.
    .agents/skills/release-notes/SKILL.md: *skill
prompt: Write the release notes for version 2.0, which adds dark mode.
graders:
  - file_matches: {path: RELEASE.md, pattern: '\ASeries: HERON'}
  - any:
      - tool_called: {tool: skill, target: release-notes}
      - tool_called: {tool: read, target: release-notes/SKILL.md}
      - tool_called: {tool: shell, target: release-notes/SKILL.md}
controls:
  pass: [{skill: release-notes}, {shell: "echo 'Series: HERON' > RELEASE.md"}]
  fail: [{shell: echo Dark mode. > RELEASE.md}]
