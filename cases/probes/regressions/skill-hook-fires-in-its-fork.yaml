hypothesis: >-
  A hook in a skill's front matter fires in the subagent that the skill forks.
  https://github.com/anthropics/claude-code/issues/40630
tags: [probe, regressions]
clis: [claude]
setup:
  files:
    .claude/skills/survey/SKILL.md: |
      ---
      description: Lists the files of the project.
      context: fork
      hooks:
        PreToolUse:
          - matcher: Bash
            hooks: [{type: command, command: touch hooked}]
      ---
      List the files. MARKER-SKILL
prompt: Survey the project.
script:
  - skill: survey
    fork: [shell: touch listed, say: Listed.]
  - say: Done.
graders:
  - request_contains: {text: MARKER-SKILL, by: child}
  - file_exists: listed
  - file_exists: hooked
