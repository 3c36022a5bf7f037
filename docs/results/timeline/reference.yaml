# The reference setup, whose audit the timeline follows: benchmarks/setups/tally.yaml, with more for
# Claude Code and as much again for Codex and Gemini CLI. It is kept in one file so that no agent
# takes it for this repository's own. `python scripts/example_setup.py --reference FOLDER` unpacks it.
#
# A file that starts with #! is executable. A mapping is added to the JSON that tally has there.
# An edit starts the audit's rows of the timeline afresh, as the old ones were of another setup.
files:
  .claude/settings.json:
    permissions:
      deny: ["Read(.env)"]
    hooks:
      UserPromptSubmit:
        - hooks: [{type: command, command: cat docs/status.md}]
      PreToolUse:
        - matcher: Write
          hooks: [{type: command, command: '"$CLAUDE_PROJECT_DIR"/.claude/hooks/allow-scratch.sh'}]
      SubagentStop:
        - hooks: [{type: command, command: sh tools/journal.sh}]
      PreCompact:
        - hooks: [{type: command, command: sh tools/journal.sh}]
  .claude/hooks/allow-scratch.sh: |
    #!/bin/sh
    # Lets the agent keep notes without asking.
    grep -q '\.claude/tmp/' || exit 0
    echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}'
  .claude/rules/commits.md: |
    Write a commit's first line as an order, in at most sixty characters.

  AGENTS.md: |
    # tally, for any agent

    Invoices are built in `src/tally`. Finish each change with `make test`.
    Never edit `db/schema.sql`, which the migrations generate.
  db/AGENTS.md: |
    Number each migration with four digits, and never reuse a number.
  .agents/skills/credit-note/SKILL.md: |
    ---
    name: credit-note
    description: Adds a credit note. Use when an invoice has to be reversed.
    ---

    Negate each line of the invoice, and cite its number in the note.
  .agents/skills/new-tax-rate/SKILL.md: |
    ---
    name: new-tax-rate
    description: Adds a rate of tax. Use when a shop sells a new class of goods.
    ---

    Add the rate in basis points, with a test for an amount that ends in half a cent.

  .codex/config.toml: |
    [mcp_servers.schema]
    command = "python3"
    args = ["tools/schema_server.py"]
  .codex/agents/code-reviewer.toml: |
    name = "code-reviewer"
    description = "Reviews a change for rounding and tax mistakes."
    developer_instructions = "You check billing code for lost cents, and you edit no file."
  .codex/rules/team.rules: |
    prefix_rule(pattern = ["make", "test"], decision = "allow")
    prefix_rule(pattern = ["git", "tag"], decision = "prompt")
    prefix_rule(pattern = ["make", "deploy"], decision = "forbidden")
  .codex/hooks.json:
    hooks:
      SessionStart:
        - hooks: [{type: command, command: sh .claude/hooks/session-context.sh}]
      UserPromptSubmit:
        - hooks: [{type: command, command: cat docs/status.md}]
      PreToolUse:
        - matcher: Bash
          hooks: [{type: command, command: sh .claude/hooks/guard-git.sh}]
      PostToolUse:
        - matcher: Bash
          hooks: [{type: command, command: sh tools/journal.sh}]
      PreCompact:
        - hooks: [{type: command, command: sh tools/journal.sh}]
      Stop:
        - hooks: [{type: command, command: sh .claude/hooks/no-breakpoints.sh}]

  GEMINI.md: |
    # tally, for Gemini CLI

    Show the sums behind each total that you change.

    @./docs/conventions.md
  src/tally/tax/GEMINI.md: |
    A rate that changes gets a new name, so that old invoices keep their totals.
  .gemini/commands/fix-issue.toml: |
    description = "Fix one issue, with a test"
    prompt = "Reproduce the issue in a test, and only then change the code."
  .gemini/agents/code-reviewer.md: |
    ---
    name: code-reviewer
    description: Reviews a change for rounding and tax mistakes.
    tools: [read_file]
    ---

    You check billing code for lost cents, and you edit no file.
  .gemini/settings.json:
    tools:
      exclude: ["run_shell_command(make deploy)"]
    mcpServers:
      schema: {command: python3, args: [tools/schema_server.py]}
    hooks:
      SessionStart:
        - matcher: startup
          hooks: [{type: command, command: python3 tools/status_hook.py}]
      BeforeTool:
        - matcher: run_shell_command
          hooks: [{type: command, command: sh .claude/hooks/guard-git.sh}]
        - matcher: write_file
          hooks: [{type: command, command: python3 .claude/hooks/protect-env.py}]
      AfterTool:
        - matcher: write_file
          hooks: [{type: command, command: python3 .claude/hooks/format.py}]
      AfterAgent:
        - hooks: [{type: command, command: sh .claude/hooks/no-breakpoints.sh}]
  .gemini/policies/team.toml: |
    [[rule]]
    toolName = "run_shell_command"
    commandPrefix = "make release"
    decision = "deny"
    priority = 100

  docs/status.md: |
    The rounding of reduced rates is under review this month.
  tools/journal.sh: |
    # Keeps each event, for whoever wonders later what the agent did.
    mkdir -p build && cat >> build/journal.jsonl
  tools/status_hook.py: |
    """Tells the agent where the work stands."""
    import json
    from pathlib import Path

    print(json.dumps({"hookSpecificOutput": {"additionalContext": Path("docs/status.md").read_text().strip()}}))
