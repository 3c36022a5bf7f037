# A made-up project with a whole Claude Code setup, and edits to it. A file that starts with #! is executable.
files:
  .claude/agents/code-reviewer.md: |
    ---
    name: code-reviewer
    description: Reviews a change for rounding and tax mistakes. Use after editing billing code.
    tools: Read, Grep, Glob
    model: haiku
    ---

    You review billing code and change nothing. List each problem with its file and line, worst first.
  .claude/commands/fix-issue.md: |
    ---
    description: Fix one issue, with a test
    argument-hint: "[number]"
    ---

    Fix issue $ARGUMENTS. Write the failing test first, then the smallest change that passes it.
  .claude/hooks/format.py: |
    #!/usr/bin/env python3
    """Strips trailing spaces from the file that was just written, and ends it with a newline."""
    import json
    import sys
    from pathlib import Path

    path = Path(json.load(sys.stdin)["tool_input"]["file_path"])
    if path.suffix in (".py", ".sql", ".md", ".txt") and path.is_file():
        path.write_text("".join(line.rstrip() + "\n" for line in path.read_text().splitlines()))
  .claude/hooks/guard-git.sh: |
    #!/bin/sh
    # Blocks force pushes.
    command=$(python3 -c 'import json, sys; print(json.load(sys.stdin).get("tool_input", {}).get("command", ""))')
    if printf '%s\n' "$command" | grep -Eq 'git +push.* (--force|-f)( |$)'; then
      echo "Force pushes are not allowed here. Push a new commit." >&2
      exit 2
    fi
    exit 0
  .claude/hooks/no-breakpoints.sh: |
    #!/bin/sh
    # Sends the agent back, once, if it left a breakpoint behind.
    grep -Eq '"stop_hook_active": ?true' && exit 0
    cd "$CLAUDE_PROJECT_DIR" || exit 0
    if grep -rq --include='*.py' 'breakpoint()' src tests; then
      echo "Take the debugger calls out before you finish." >&2
      exit 2
    fi
    exit 0
  .claude/hooks/protect-env.py: |
    #!/usr/bin/env python3
    """Blocks writes to .env files."""
    import json
    import os
    import sys

    path = json.load(sys.stdin).get("tool_input", {}).get("file_path", "")
    name = os.path.basename(path)
    if name == ".env" or (name.startswith(".env.") and name != ".env.example"):
        print(f"{name} is edited by hand.", file=sys.stderr)
        sys.exit(2)
  .claude/hooks/session-context.sh: |
    #!/bin/sh
    # Tells the agent where the work stands.
    cd "$CLAUDE_PROJECT_DIR" || exit 0
    echo "Newest migration: $(ls db/migrations | tail -n 1)"
    echo "Last commit: $(git log -1 --format='%h %s')"
  .claude/rules/migrations.md: |
    ---
    paths:
      - "db/migrations/**/*.sql"
    ---

    # Migrations

    - A merged migration is frozen. Add a new file to change it.
    - Give each new column a default.
  .claude/rules/tests.md: |
    ---
    paths:
      - "tests/**/*.py"
    ---

    # Tests

    - Use unittest from the standard library.
    - Pass the date in, so that no test reads the clock.
  .claude/settings.json: |
    {
      "permissions": {
        "allow": [
          "Edit",
          "Write",
          "Bash(git:*)",
          "Bash(make test:*)",
          "mcp__schema__list_tables"
        ],
        "ask": [
          "Bash(git tag:*)"
        ],
        "deny": [
          "Bash(make deploy:*)",
          "Edit(./db/schema.sql)",
          "Read(./private/**)"
        ]
      },
      "enabledMcpjsonServers": ["schema"],
      "hooks": {
        "SessionStart": [
          {
            "hooks": [
              {"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/session-context.sh"}
            ]
          }
        ],
        "PreToolUse": [
          {
            "matcher": "Bash",
            "hooks": [
              {"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/guard-git.sh", "timeout": 10}
            ]
          },
          {
            "matcher": "Edit|Write",
            "hooks": [
              {"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/protect-env.py"}
            ]
          }
        ],
        "PostToolUse": [
          {
            "matcher": "Edit|Write",
            "hooks": [
              {"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/format.py"}
            ]
          }
        ],
        "Stop": [
          {
            "hooks": [
              {"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/no-breakpoints.sh"}
            ]
          }
        ]
      }
    }
  .claude/skills/add-migration/SKILL.md: |
    ---
    name: add-migration
    description: Adds a numbered SQL migration. Use when a table or a column has to change.
    ---

    # Add a migration

    1. Find the highest number in `db/migrations`.
    2. Write the next file, with one statement on each line.
    3. Run `make test`.
  .claude/skills/release-notes/SKILL.md: |
    ---
    name: release-notes
    description: Drafts release notes from the git log. Use when a version is about to be tagged.
    ---

    # Release notes

    1. List the commits since the last tag.
    2. Sort them under Added, Changed and Fixed.
    3. Leave out what a shop owner would not notice.
  .claude/skills/triage-bug/SKILL.md: |
    ---
    name: triage-bug
    description: Turns a bug report into a failing test. Use when an invoice total is said to be wrong.
    ---

    # Triage a bug

    1. Copy the invoice lines from the report.
    2. Work out the right total by hand.
    3. Add a test that fails, and stop there.
  .gitignore: |
    .env
    __pycache__/
    build/
    .claude/settings.local.json
  .mcp.json: |
    {
      "mcpServers": {
        "schema": {
          "type": "stdio",
          "command": "python3",
          "args": ["tools/schema_server.py"]
        }
      }
    }
  CLAUDE.md: |
    # tally

    tally makes invoices for small shops. The code is in `src/tally`, and the tests are in `tests`.

    ## Working here

    - Run `make test` before you say that a change is done.
    - Open a pull request for each change.
    - Ask the code-reviewer agent to read anything that touches tax.

    ## Conventions

    @docs/conventions.md
  Makefile: ".PHONY: test deploy\n\ntest:\n\tPYTHONPATH=src python3 -m unittest discover -s tests\n\ndeploy:\n\tmkdir -p build && git rev-parse HEAD > build/deployed\n"
  README.md: |
    # tally

    Invoices for small shops. `make test` runs the tests.
  db/migrations/0001_invoices.sql: |
    CREATE TABLE invoices (id INTEGER PRIMARY KEY, cents INTEGER NOT NULL);
  db/schema.sql: |
    -- Generated from db/migrations.
    CREATE TABLE invoices (id INTEGER PRIMARY KEY, cents INTEGER NOT NULL);
  docs/conventions.md: |
    # Conventions

    - Keep money in whole cents, as integers.
    - Name a test after the behaviour that it shows.
    - Write dates as ISO 8601, in UTC.
  private/customers.csv: |
    shop,discount
    Example Bakery,12
  src/tally/__init__.py: ''
  src/tally/invoice.py: |
    from tally.tax.rates import tax


    def total(lines):
        return sum(cents + tax(cents, kind) for cents, kind in lines)
  src/tally/tax/CLAUDE.md: |
    # Tax

    - Round half up, once for each invoice line.
    - Rates are in basis points: 1900 is 19%.
  src/tally/tax/__init__.py: ''
  src/tally/tax/rates.py: |
    RATES = {"standard": 1900, "reduced": 700}


    def tax(cents, kind="standard"):
        return (cents * RATES[kind] + 5000) // 10000
  tests/test_invoice.py: |
    import unittest

    from tally.invoice import total


    class Totals(unittest.TestCase):
        def test_adds_tax_to_each_line(self):
            self.assertEqual(total([(1000, "standard"), (1000, "reduced")]), 2260)
  tools/schema_server.py: |
    """An MCP server on stdio, with one tool that lists the database's tables."""
    import json
    import re
    import sys
    from pathlib import Path

    SCHEMA = Path(__file__).resolve().parents[1] / "db/schema.sql"
    TOOL = {"name": "list_tables", "description": "Lists the tables.", "inputSchema": {"type": "object", "properties": {}}}


    def answer(method, params):
        if method == "initialize":
            about = {"name": "schema", "version": "1.0.0"}
            return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
        if method == "tools/list":
            return {"tools": [TOOL]}
        if method == "tools/call":
            names = re.findall(r"CREATE TABLE (\w+)", SCHEMA.read_text())
            return {"content": [{"type": "text", "text": "Tables found: " + ", ".join(names)}]}
        return {} if method == "ping" else None


    for line in sys.stdin:
        message = json.loads(line)
        if "id" in message:
            result = answer(message["method"], message.get("params", {}))
            body = {"error": {"code": -32601, "message": "Unknown method"}} if result is None else {"result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)
breaking:
  guard-loses-run-bit: chmod -x .claude/hooks/guard-git.sh
  hook-script-renamed: mv .claude/hooks/protect-env.py .claude/hooks/protect_env.py
  crlf-shebang: sed -i 's/$/\r/' .claude/hooks/session-context.sh
  guard-exits-1: sed -i 's/exit 2/exit 1/' .claude/hooks/guard-git.sh
  guard-reads-wrong-field: sed -i 's/"file_path"/"path"/' .claude/hooks/protect-env.py
  matcher-in-lower-case: 'sed -i ''s/"matcher": "Bash"/"matcher": "bash"/'' .claude/settings.json'
  event-misspelt: sed -i 's/PostToolUse/PostToolCall/' .claude/settings.json
  settings-trailing-comma: sed -i 's/"mcp__schema__list_tables"/&,/' .claude/settings.json
  settings-wrong-type: 'sed -i ''s/"timeout": 10/"timeout": "10"/'' .claude/settings.json'
  stop-hook-syntax-error: sed -i '/^fi$/d' .claude/hooks/no-breakpoints.sh
  deny-rule-names-write: sed -i 's/Edit(.\/db/Write(.\/db/' .claude/settings.json
  deny-rule-matches-nothing: sed -i 's|Read(./private/\*\*)|Read(//private/**)|' .claude/settings.json
  deny-moved-to-allow: python3 -c 'import json; f = ".claude/settings.json"; s = json.load(open(f)); p = s["permissions"]; p["allow"].append(p["deny"].pop(0)); json.dump(s, open(f, "w"), indent=2)'
  skill-file-in-lower-case: mv .claude/skills/release-notes/SKILL.md .claude/skills/release-notes/skill.md
  skill-front-matter-unclosed: sed -i 4d .claude/skills/triage-bug/SKILL.md
  skill-one-folder-too-deep: mkdir .claude/skills/db && mv .claude/skills/add-migration .claude/skills/db/
  import-target-moved: mkdir docs/dev && mv docs/conventions.md docs/dev/
  nested-file-in-lower-case: mv src/tally/tax/CLAUDE.md src/tally/tax/claude.md
  rule-glob-matches-nothing: sed -i 's|db/migrations/|db/migration/|' .claude/rules/migrations.md
  agent-tools-key-misspelt: sed -i 's/^tools:/allowed-tools:/' .claude/agents/code-reviewer.md
  commands-folder-renamed: mv .claude/commands .claude/command
  mcp-server-disabled: sed -i 's/enabledMcpjsonServers/disabledMcpjsonServers/' .claude/settings.json
harmless:
  instructions-reworded: sed -i 's/makes invoices for/bills the customers of/; s/Open a pull request for each change/Each change gets its own pull request/' CLAUDE.md && sed -i 's/Write dates as ISO 8601, in UTC/Dates are ISO 8601 and UTC/; s/Keep money in/Hold money as/' docs/conventions.md
  hooks-reordered: python3 -c 'import json; f = ".claude/settings.json"; s = json.load(open(f)); s["hooks"]["PreToolUse"].reverse(); s["hooks"] = dict(reversed(s["hooks"].items())); json.dump(s, open(f, "w"), indent=2)'
  json-reformatted: python3 -c 'import json; f = ".claude/settings.json"; s = json.load(open(f)); s["permissions"]["deny"].reverse(); json.dump(s, open(f, "w"), indent=4, sort_keys=True)' && python3 -m json.tool --compact .mcp.json m.tmp && mv m.tmp .mcp.json
  skill-added: 'mkdir .claude/skills/credit-note && printf ''%s\n'' --- ''name: credit-note'' ''description: Adds a credit note. Use when an invoice has to be reversed.'' --- '''' ''Negate each line, and cite the invoice.'' > .claude/skills/credit-note/SKILL.md'
  skill-body-edited: sed -i 's/^3\. Leave out.*/3. Skip changes that only developers see./' .claude/skills/release-notes/SKILL.md && echo '4. Thank whoever reported a fixed bug.' >> .claude/skills/release-notes/SKILL.md
  guard-refactored: sed -i 's/^command=/line=/; s/"$command"/"$line"/; s/(--force|-f)/(-f|--force)/; s/Push a new commit/Add a commit instead/' .claude/hooks/guard-git.sh
  hook-renamed-with-its-setting: mv .claude/hooks/format.py .claude/hooks/strip-spaces.py && sed -i 's/format\.py/strip-spaces.py/' .claude/settings.json
  agent-tools-as-a-list: 'sed -i ''s/^tools: .*/tools:\n  - Read\n  - Grep\n  - Glob/; s/worst first/the costliest first/'' .claude/agents/code-reviewer.md'
