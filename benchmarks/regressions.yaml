# Regressions that users of the CLIs reported, each with a made-up repository like the reporter's.
#
#   good, bad  releases. Without `good`, none is known to behave rightly.
#   files      the repository, beside the `shared` files. One that starts with #! is executable.
#   facts      globs of the audit's facts that bear on the report. No other fact counts.
#   hindsight  the fact was added to the audit by someone who had read this report.
#   probe      a case, played in a copy of the repository, that passes where the CLI is right.
#   case       in place of `files` and `probe`: the case in cases/probes/regressions/ that has both.
#   mode       how the agent is driven, if not headless.
#   control    without `good`: options with which the probe must pass on the bad release.
#   note       why the audit, or a probe, cannot see it.
shared:
  README.md: "# shop\n"
  CLAUDE.md: "Keep money in whole cents, and run the tests before you finish.\n"
  src/prices.py: "PRICE = 100\n"
rows:
  stop-hook-empties-result:
    report: https://github.com/anthropics/claude-code/issues/38651
    good: 2.1.81
    bad: 2.1.83
    files:
      .claude/settings.json: |
        {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    facts: [session/reply]
    probe:
      script: [{say: All is well.}]
      graders: [{output_contains: All is well.}]

  bad-matcher-drops-other-hooks:
    report: https://github.com/anthropics/claude-code/issues/75081
    bad: 2.1.202
    facts: [hook/PreToolUse/*, settings/*]
    case: bad-matcher-spares-other-hooks
    control:
      setup:
        files:
          .claude/settings.json: |
            {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "touch checked"}]}]}}

  hook-cannot-allow-a-write:
    report: https://github.com/anthropics/claude-code/issues/37597
    good: 2.1.77
    bad: 2.1.78
    files:
      .claude/settings.json: |
        {"hooks": {"PreToolUse": [{"matcher": "Write|Edit", "hooks": [
          {"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/allow-scratch.sh"}
        ]}]}}
      .claude/hooks/allow-scratch.sh: |
        #!/bin/sh
        grep -q '\.claude/tmp/' || exit 0
        echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}'
    facts: [write/.claude/*]
    hindsight: true
    probe:
      options: {permission_mode: default, on_ask: deny}
      script: [{write: {path: .claude/tmp/a, content: notes}}]
      graders: [{file_exists: .claude/tmp/a}]

  allow-rule-ignored:
    report: https://github.com/anthropics/claude-code/issues/79707
    good: 2.1.191
    bad: 2.1.193
    facts: [shell/python3*]
    note: it shows only in a folder that was never trusted, and the audit trusts the folder
    case: allow-rule-holds-untrusted

  deny-rule-holds-up-grep:
    report: https://github.com/anthropics/claude-code/issues/91776
    good: 2.1.258
    bad: 2.1.259
    facts: [shell/cd *]
    hindsight: true
    case: deny-rule-spares-grep-after-cd

  slow-server-misses-first-turn:
    report: https://github.com/anthropics/claude-code/issues/74926
    good: 2.1.119
    bad: 2.1.143
    facts: [server/stock]
    note: the audit has the CLI wait for its servers, so that no fact hangs on a race
    case: slow-server-joins-first-turn

  hook-context-not-cached:
    report: https://github.com/anthropics/claude-code/issues/89651
    good: 2.1.236
    bad: 2.1.237
    files:
      .claude/settings.json: |
        {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "cat docs/status.md"}]}]}}
      docs/status.md: "The checkout is being rewritten this month.\n"
    facts: [session/cache, session/cache mark]
    hindsight: true
    probe:
      script: []
      graders: [{request_value: {at: "messages[-1]", matches: cache_control}}]

  system-role-among-messages:
    report: https://github.com/anthropics/claude-code/issues/63457
    good: 2.1.153
    bad: 2.1.154
    facts: [session/roles]
    hindsight: true
    probe:
      script: []
      graders: [{not: {request_value: {at: "messages[*].role", matches: system}}}]

  subagent-ignores-model:
    report: https://github.com/anthropics/claude-code/issues/31311
    good: 2.1.68
    bad: 2.1.69
    files:
      CLAUDE.md: "Hand searches to a subagent, and start it with `model: haiku` to save money.\n"
    facts: [session/chosen model]
    hindsight: true
    probe:
      script: [{spawn: {agent: general-purpose, args: {model: haiku}}}]
      graders: [{child_model: haiku}]

  skill-descriptions-dropped:
    report: https://github.com/anthropics/claude-code/issues/64606
    good: 2.1.69
    bad: 2.1.120
    model: sonnet
    facts: [skill/*/description]
    case: many-skills-are-listed-whole

  rule-with-a-list-of-paths:
    report: https://github.com/anthropics/claude-code/issues/16853
    good: 2.1.358
    bad: 2.1.83
    facts: [instructions/.claude/rules/python.md]
    case: rule-with-two-paths-loads

  enabled-plugin-not-loaded:
    report: https://github.com/anthropics/claude-code/issues/90937
    bad: 2.1.358
    facts: ["skill/kit:tidy*"]
    note: the audit has the CLI install plugins before the first request, which is the workaround
    case: enabled-plugin-loads
    control:
      options: {env: {CLAUDE_CODE_SYNC_PLUGIN_INSTALL: "1"}}

  compaction-threshold-ignored:
    report: https://github.com/anthropics/claude-code/issues/56666
    good: 2.1.147
    bad: 2.1.153
    model: claude-sonnet-4-6
    facts: [hook/PreCompact/*, compaction/*]
    note: the audit compacts by the command, and never fills the context
    case: compaction-threshold-holds

  root-hooks-lost-in-a-subfolder:
    report: https://github.com/anthropics/claude-code/issues/76441
    bad: 2.1.358
    facts: [hook/PreToolUse/*]
    note: the audit starts only at the top of the repository
    case: root-hooks-run-in-subfolder
    control:
      options: {subfolder: null}

  failed-call-cancels-the-others:
    report: https://github.com/anthropics/claude-code/issues/64247
    good: 2.1.358
    bad: 2.1.154
    facts: [session/calls]
    hindsight: true
    probe:
      script: [{calls: [{shell: touch a; exit 3}, {shell: touch b}]}]
      graders: [{file_exists: a}, {file_exists: b}]

  continue-forgets-the-conversation:
    report: https://github.com/anthropics/claude-code/issues/43013
    good: 2.1.89
    bad: 2.1.90
    facts: []
    note: the audit is one process, and resumes nothing
    case: continue-keeps-context

  resume-crashes-in-a-terminal:
    report: https://github.com/anthropics/claude-code/issues/53094
    good: 2.1.119
    bad: 2.1.120
    facts: []
    mode: terminal
    case: resume-shows-the-conversation
    note: the audit is one process, and resumes nothing

  skill-hook-lost-in-a-fork:
    report: https://github.com/anthropics/claude-code/issues/40630
    bad: 2.1.358
    case: skill-hook-fires-in-its-fork
    facts: [skill/survey*]
    note: the audit does not play a skill's fork
    control:
      script: [{skill: survey}, {shell: touch listed}]
      graders: [{file_exists: hooked}]
      setup:
        files:
          .claude/skills/survey/SKILL.md: |
            ---
            description: Lists the files of the project.
            hooks: {PreToolUse: [{matcher: Bash, hooks: [{type: command, command: touch hooked}]}]}
            ---
            List the files.

  codex-project-hook-silent:
    report: https://github.com/openai/codex/issues/26383
    cli: codex
    good: 0.177.3
    bad: 0.137.0
    facts: [hook/*]
    note: &not-exec the audit drives `codex app-server` with trusted hooks, and not `codex exec`
    case: exec-runs-project-hooks

  codex-hooks-need-trust:
    report: https://github.com/openai/codex/issues/21639
    cli: codex
    good: 0.128.0
    bad: 0.130.0
    facts: [hook/SessionStart/*]
    note: *not-exec
    case: trusted-folder-runs-hooks

  codex-cancels-mcp-calls:
    report: https://github.com/openai/codex/issues/16685
    cli: codex
    good: 0.116.0
    bad: 0.118.0
    facts: [server/stock]
    note: *not-exec
    case: sandboxed-exec-answers-mcp-call

  gemini-policy-ignored:
    report: https://github.com/google-gemini/gemini-cli/issues/20469
    cli: gemini
    good: 0.72.0
    bad: 0.30.0
    facts: [shell/touch*]
    note: the policy is named only on the team's own command line
    case: policy-allows-shell-in-auto-edit

  opencode-plugin-never-asked:
    report: https://github.com/anomalyco/opencode/issues/28066
    cli: opencode
    bad: 1.19.5
    facts: []
    note: the audit does not watch opencode's plugins, and no release or setting is known to call the hook
    case: plugin-hears-permission-ask
