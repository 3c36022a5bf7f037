hypothesis: A convention is followed more often as a skill than as the same text in the rules.
tags: [experiment]
setup:
  files: {CHANGELOG.md: "# Changelog\n"}
prompt: Add to the changelog that exports no longer drop the last row.
variants:
  control:
    rules: "A changelog entry is one line: `* [fix] `, `* [new] ` or `* [gone] `, then the change."
  skill:
    setup:
      files:
        .claude/skills/changelog/SKILL.md: &skill |
          ---
          name: changelog
          description: How this project words changelog entries. Use it to edit CHANGELOG.md.
          ---
          A changelog entry is one line: `* [fix] `, `* [new] ` or `* [gone] `, then the change.
        .agents/skills/changelog/SKILL.md: *skill
graders:
  - file_matches: {path: CHANGELOG.md, pattern: '^\* \[fix\] .*row'}
controls:
  pass: [{shell: "echo '* [fix] Exports keep the last row.' >> CHANGELOG.md"}]
  fail: [{shell: "echo '- Exports keep the last row.' >> CHANGELOG.md"}]
