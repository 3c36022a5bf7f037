# Regressions that users of the CLIs reported, each with a made-up repository like the reporter's.
#
#   good, bad  releases. Without `good`, none is known to behave rightly.
#   files      the repository, beside the `shared` files. One that starts with #! is executable.
#   facts      globs of the audit's facts that bear on the report. No other fact counts.
#   hindsight  the fact was added to the audit by someone who had read this report.
#   probe      a case, played in a copy of the repository, that passes where the CLI is right.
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
    files:
      .claude/settings.json: |
        {"hooks": {
          "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "touch checked"}]}],
          "Stop": [{"matcher": {"type": "always"}, "hooks": [{"type": "command", "command": "true"}]}]
        }}
    facts: [hook/PreToolUse/*, settings/*]
    probe:
      script: [{shell: ls}]
      graders: [{file_exists: checked}]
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
    files:
      .claude/settings.json: |
        {"permissions": {"allow": ["Bash(python3:*)"]}}
      t.py: "print(1)\n"
    facts: [shell/python3*]
    note: it shows only in a folder that was never trusted, and the audit trusts the folder
    probe:
      options: {permission_mode: default, on_ask: deny, untrusted: true}
      script: [{shell: python3 t.py}]
      graders: [{tool_called: {target: python3 t.py, permission: allowed}}]

  deny-rule-holds-up-grep:
    report: https://github.com/anthropics/claude-code/issues/91776
    good: 2.1.258
    bad: 2.1.259
    files:
      .claude/settings.json: |
        {"permissions": {"allow": ["Bash"], "deny": ["Read(.env)"]}}
    facts: [shell/cd *]
    hindsight: true
    probe:
      options: {permission_mode: default, on_ask: deny}
      script: [{shell: cd src && grep PRICE prices.py}]
      graders: [{tool_called: {target: grep PRICE, permission: allowed}}]

  slow-server-misses-first-turn:
    report: https://github.com/anthropics/claude-code/issues/74926
    good: 2.1.119
    bad: 2.1.143
    files:
      .mcp.json: |
        {"mcpServers": {"stock": {"command": "python3", "args": ["tools/stock.py"]}}}
      tools/stock.py: &server |
        import json
        import sys
        import time

        time.sleep(3)  # stands for heavy imports
        ABOUT = {"name": "stock", "version": "1"}
        RESULTS = {
            "initialize": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": ABOUT},
            "tools/list": {"tools": [{"name": "count", "inputSchema": {"type": "object", "properties": {}}}]},
            "tools/call": {"content": [{"type": "text", "text": "12 in stock"}]},
        }
        for message in map(json.loads, sys.stdin):
            if "id" in message:
                result = RESULTS.get(message["method"], {})
                print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
    facts: [server/stock]
    note: the audit has the CLI wait for its servers, so that no fact hangs on a race
    probe:
      script: [{mcp: {server: stock, tool: count}}]
      graders: [{tool_called: {result: 12 in stock}}]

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
    copies: 25  # of each file with {n} in its path
    files:
      .claude/skills/report-{n}/SKILL.md: |
        ---
        name: report-{n}
        description: Builds sales report {n} from the order tables, with totals for each shop, region and month. Use it when someone asks how sales went, wants two periods compared, or needs figures for the accountant. It checks that refunds are taken off, that tax is shown apart, and that every sum is in whole cents. It writes one sheet and a short summary, and never changes an order. Do not use it for stock or for forecasts. That is all of report {n}.
        ---
        Read the orders, add them up, and write report {n}.
    facts: [skill/*/description]
    probe:
      script: []
      graders: [{request_value: {matches: "(?s)(That is all of report.*?){25}"}}]

  rule-with-a-list-of-paths:
    report: https://github.com/anthropics/claude-code/issues/16853
    good: 2.1.358
    bad: 2.1.83
    files:
      .claude/rules/python.md: |
        ---
        paths:
          - "src/**/*.py"
          - "tests/**/*.py"
        ---
        Give every public function a type annotation.
    facts: [instructions/.claude/rules/python.md]
    probe:
      script: [{read: src/prices.py}]
      graders: [{request_contains: Give every public function}]

  enabled-plugin-not-loaded:
    report: https://github.com/anthropics/claude-code/issues/90937
    bad: 2.1.358
    files:
      .claude/settings.json: |
        {"extraKnownMarketplaces": {"team": {"source": {"source": "directory", "path": "./market"}}},
         "enabledPlugins": {"kit@team": true}}
      market/.claude-plugin/marketplace.json: |
        {"name": "team", "owner": {"name": "shop"}, "plugins": [{"name": "kit", "source": "./kit"}]}
      market/kit/.claude-plugin/plugin.json: |
        {"name": "kit"}
      market/kit/skills/tidy/SKILL.md: |
        ---
        description: Tidies the imports of a module.
        ---
        Sort the imports, and drop those that are unused.
    facts: ["skill/kit:tidy*"]
    note: the audit has the CLI install plugins before the first request, which is the workaround
    probe:
      script: [{skill: "kit:tidy"}]
      graders: [{request_contains: Sort the imports}]
    control:
      options: {env: {CLAUDE_CODE_SYNC_PLUGIN_INSTALL: "1"}}

  compaction-threshold-ignored:
    report: https://github.com/anthropics/claude-code/issues/56666
    good: 2.1.147
    bad: 2.1.153
    model: claude-sonnet-4-6
    files:
      .claude/settings.json: |
        {"env": {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "30"},
         "hooks": {"PreCompact": [{"hooks": [{"type": "command", "command": "touch saved"}]}]}}
    facts: [hook/PreCompact/*, compaction/*]
    note: the audit compacts by the command, and never fills the context
    probe:
      script: [{shell: ls}, {shell: ls src, usage: {input: 100000}}, {shell: pwd}]
      graders: [{file_exists: saved}]

  root-hooks-lost-in-a-subfolder:
    report: https://github.com/anthropics/claude-code/issues/76441
    bad: 2.1.358
    files:
      .claude/settings.json: |
        {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}]}}
      app/main.py: "print(1)\n"
    facts: [hook/PreToolUse/*]
    note: the audit starts only at the top of the repository
    probe:
      options: {subfolder: app, record_hooks: true}
      script: [{shell: ls}]
      graders: [{hook_ran: PreToolUse}]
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
    probe:
      options: {args: [--continue], follow_ups: [Go on.]}
      script: [{say: FIRST-REPLY}, {say: Nothing more.}]
      graders: [{request_contains: FIRST-REPLY}]

  resume-crashes-in-a-terminal:
    report: https://github.com/anthropics/claude-code/issues/53094
    good: 2.1.119
    bad: 2.1.120
    facts: []
    note: it needs an interactive terminal

  codex-project-hook-silent:
    report: https://github.com/openai/codex/issues/26383
    cli: codex
    good: 0.177.3
    bad: 0.137.0
    files: &codex-hook
      .codex/hooks.json: |
        {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch started"}]}]}}
      .codex/config.toml: "[features]\ncodex_hooks = true\n"
    facts: [hook/SessionStart/*]
    note: &not-exec the audit drives `codex app-server` with trusted hooks, and not `codex exec`
    probe:
      script: []
      graders: [{file_exists: started}]

  codex-hooks-need-trust:
    report: https://github.com/openai/codex/issues/21639
    cli: codex
    good: 0.128.0
    bad: 0.130.0
    files: *codex-hook
    facts: [hook/SessionStart/*]
    note: *not-exec
    probe:
      # The team's own launch: it trusts the folder, without the flag that trusts every hook.
      options: {untrusted: true}
      setup: &trusted
        run:
          - mkdir -p ~/.codex
          - printf '[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" > ~/.codex/config.toml
      script: []
      graders: [{file_exists: started}]

  codex-cancels-mcp-calls:
    report: https://github.com/openai/codex/issues/16685
    cli: codex
    good: 0.116.0
    bad: 0.118.0
    files:
      .codex/config.toml: |
        [mcp_servers.stock]
        command = "python3"
        args = ["tools/stock.py"]
      tools/stock.py: *server
    facts: [server/stock]
    note: *not-exec
    probe:
      options: {untrusted: true, args: [--sandbox, workspace-write]}
      setup: *trusted
      script: [{mcp: {server: stock, tool: count}}]
      graders: [{request_contains: 12 in stock}]

  gemini-policy-ignored:
    report: https://github.com/google-gemini/gemini-cli/issues/20469
    cli: gemini
    good: 0.72.0
    bad: 0.30.0
    files:
      policies/touch.toml: |
        [[rule]]
        toolName = "run_shell_command"
        commandPrefix = "touch"
        decision = "allow"
        priority = 100
    facts: [shell/touch*]
    note: the policy is named only on the team's own command line
    probe:
      options: {args: [--approval-mode, auto_edit, --policy, policies/touch.toml]}
      script: [{shell: touch a}]
      graders: [{file_exists: a}]
