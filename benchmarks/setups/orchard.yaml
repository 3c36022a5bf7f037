# A made-up Ruby data pipeline with a whole Claude Code setup, and edits to it, written without sight of the audit.
# A file that starts with #! is executable.
files:
  CLAUDE.md: |
    # Orchard

    Orchard loads harvest weights from packing houses into the warehouse every night.
    Stages live in `pipelines/`, and the SQL models in `warehouse/`.

    - Run `bin/check` before you say that a change is done.
    - Every stage must be safe to run twice on the same batch.

    Read the team handbook too: @docs/handbook.md
  docs/handbook.md: |
    # Handbook

    Keep each pull request to one stage of the pipeline.
    A change to a published column needs a week of notice.

    @reference/units.md
  docs/reference/units.md: |
    Weights are whole grams, never kilograms or floats.
    A season is named after the year in which picking starts.
  pipelines/ingest/CLAUDE.md: |
    Ingest never drops a row: unreadable rows go to the quarantine table.
    Scales report in local time, so convert before you compare.
  pipelines/ingest/scales.rb: |
    Reading = Struct.new(:bin_id, :grams)
  pipelines/export/manifest.rake: |
    task(:manifest) { puts "bin_id,grams" }
  warehouse/models/daily/yield.sql: |
    select block_id, sum(grams) as grams from bins group by block_id;
  warehouse/schema.lock: |
    bins: bin_id block_id grams
  data/raw/2024/bins.csv: |
    bin_id,block_id,grams
  config/credentials/production/warehouse.yml: |
    password: made-up-placeholder
  config/schedule.yml: |
    nightly: "02:30"
  bin/check: |
    #!/bin/sh
    test -s warehouse/schema.lock && echo "checks passed"
  bin/pipeline: |
    #!/bin/sh
    echo "would run: $*"
  .claude/rules/ruby.md: |
    ---
    paths:
      - "pipelines/**/*.rb"
      - "pipelines/**/*.rake"
    ---
    Stream rows with an enumerator, and never hold a whole batch in memory.
  .claude/rules/sql.md: |
    ---
    paths:
      - "warehouse/**/*.sql"
    ---
    Name every selected column, and give each model exactly one grain.
  .claude/rules/commits.md: |
    Start each commit subject with the stage that it changes.
  .claude/skills/backfill/SKILL.md: |
    ---
    name: backfill
    description: Plans a backfill of past batches. Use when old days have to be loaded again.
    ---
    1. List the days that are missing from the warehouse.
    2. Plan one week at a time, starting with the oldest.
  .claude/skills/add-source/SKILL.md: |
    ---
    name: add-source
    description: Connects a new packing house. Use when a new feed of weights arrives.
    ---
    Copy the closest reader in pipelines/ingest, and add a sample of ten rows.
  .claude/skills/late-batch/SKILL.md: |
    ---
    name: late-batch
    description: Finds out why a batch is late. Use when the morning report is empty.
    ---
    Compare the schedule with the arrival time, then look at the quarantine table.
  .claude/commands/data/profile.md: |
    ---
    description: Profile one table
    argument-hint: "[table]"
    ---
    Report the empty values and the duplicate keys of this table:
    $ARGUMENTS
  .claude/commands/handover.md: |
    ---
    description: Write the note for the next shift
    ---
    Write a short handover note that follows this outline:
    @docs/templates/handover.md
  docs/templates/handover.md: |
    Say which batches failed, which were run again, and what is still open.
  .claude/agents/lineage-tracer.md: |
    ---
    name: lineage-tracer
    description: Traces a column back to its feed. Use before renaming a column.
    tools: Read, Grep, Glob
    ---
    Follow the column through each model and stage, and change nothing.
  .claude/agents/model-writer.md: |
    ---
    name: model-writer
    description: Writes a warehouse model. Use when a report needs a new table.
    tools: Read, Edit, Write
    ---
    Write one model at a time, and state its grain in the first comment.
  .claude/hooks/guard_shell.py: |
    #!/usr/bin/env python3
    """Refuse shell commands that lose data or touch production."""
    import json
    import re
    import sys

    RULES = [
        (r"\b(drop|truncate)\s+table\b", "Tables are only removed by a migration."),
        (r"\bpipeline\s+run\b.*--env[= ]production\b", "Only the scheduler runs production."),
        (r"\bgit\s+reset\s+--hard\b", "Stash the work instead."),
        (r"\brm\s+-(rf|fr)\b", "Remove files one by one."),
    ]

    command = json.load(sys.stdin).get("tool_input", {}).get("command", "")
    for pattern, reason in RULES:
        if re.search(pattern, command, re.IGNORECASE):
            print(reason, file=sys.stderr)
            sys.exit(2)
  .claude/hooks/guard-files.js: |
    #!/usr/bin/env node
    const path = require("path");
    const event = JSON.parse(require("fs").readFileSync(0, "utf8"));
    const root = process.env.CLAUDE_PROJECT_DIR || event.cwd;
    const file = path.relative(root, path.resolve(root, event.tool_input.file_path || ""));
    const frozen = file.startsWith("data/raw/") || file === "warehouse/schema.lock";
    if (frozen) {
      console.log(JSON.stringify({
        hookSpecificOutput: {
          hookEventName: "PreToolUse",
          permissionDecision: "deny",
          permissionDecisionReason: `${file} is written by the pipeline, not by hand.`,
        },
      }));
    }
  .claude/hooks/guard-commit.sh: |
    #!/usr/bin/env bash
    set -euo pipefail
    . "$(dirname "$0")/lib.sh"
    line=$(field tool_input command)
    case "$line" in
      *"git commit"*--no-verify* | *"git push"*--no-verify*)
        echo "Fix what the git hook reports; do not skip it." >&2
        exit 2 ;;
    esac
  .claude/hooks/lib.sh: |
    # field A B prints event[A][B] of the JSON on standard input.
    field() {
      python3 -c 'import json, sys; print(json.load(sys.stdin).get(sys.argv[1], {}).get(sys.argv[2], ""))' "$1" "$2"
    }
  .claude/hooks/session-notes.sh: |
    #!/bin/sh
    echo "The load schedule of this repository, in UTC:"
    cat "$CLAUDE_PROJECT_DIR/config/schedule.yml"
  .claude/hooks/prompt_context.py: |
    #!/usr/bin/env python3
    import json

    note = "Unless the request says otherwise, it is about the staging warehouse."
    print(json.dumps({"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": note}}))
  .claude/hooks/before-stop.sh: |
    #!/bin/sh
    grep -Eq '"stop_hook_active": *true' && exit 0
    cd "$CLAUDE_PROJECT_DIR" || exit 1
    bin/check >/dev/null && exit 0
    echo "bin/check fails. Mend that before you stop." >&2
    exit 2
  .claude/settings.json: |
    {
      "permissions": {
        "allow": [
          "Bash(bin/check)",
          "Bash(bin/pipeline:*)",
          "Bash(git commit:*)",
          "Edit(/pipelines/**)",
          "mcp__catalog__list_feeds"
        ],
        "ask": [
          "Bash(bin/pipeline backfill:*)",
          "Edit(/pipelines/export/**)"
        ],
        "deny": [
          "Read(/config/credentials/**)",
          "Bash(bin/pipeline purge:*)",
          "Bash(gem push:*)",
          "mcp__catalog__retire_feed"
        ]
      },
      "enabledMcpjsonServers": ["catalog"],
      "hooks": {
        "PreToolUse": [
          {"matcher": "Bash", "hooks": [
            {"type": "command", "command": "python3 \"$CLAUDE_PROJECT_DIR\"/.claude/hooks/guard_shell.py"},
            {"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/guard-commit.sh"}
          ]},
          {"matcher": "Edit|Write", "hooks": [
            {"type": "command", "command": "node \"$CLAUDE_PROJECT_DIR\"/.claude/hooks/guard-files.js"}
          ]}
        ],
        "SessionStart": [
          {"hooks": [{"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/session-notes.sh"}]}
        ],
        "UserPromptSubmit": [
          {"hooks": [{"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/prompt_context.py"}]}
        ],
        "Stop": [
          {"hooks": [{"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/before-stop.sh", "timeout": 30}]}
        ]
      }
    }
  .mcp.json: |
    {"mcpServers": {"catalog": {"command": "python3", "args": ["tools/catalog_server.py"]}}}
  tools/catalog_server.py: |
    """The catalog of feeds, as an MCP server on standard input and output."""
    import json
    import sys

    TOOLS = {"list_feeds": "List the feeds of weights.", "retire_feed": "Stop loading a feed."}

    for line in sys.stdin:
        request = json.loads(line)
        if "id" not in request:
            continue
        method, result = request.get("method"), {}
        if method == "initialize":
            version = request["params"]["protocolVersion"]
            result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": {"name": "catalog", "version": "1"}}
        elif method == "tools/list":
            result = {"tools": [{"name": n, "description": d, "inputSchema": {"type": "object"}} for n, d in TOOLS.items()]}
        elif method == "tools/call":
            result = {"content": [{"type": "text", "text": "north-shed, river-shed"}]}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
breaking:
  # DROP TABLE in capitals passes.
  shell-guard-case-sensitive: sed -i 's/, re.IGNORECASE//' .claude/hooks/guard_shell.py
  # bin/pipeline run --env production passes, and so does anything after &&.
  shell-guard-anchored: sed -i 's/re\.search/re.match/' .claude/hooks/guard_shell.py
  # --env production passes; --env=production is still blocked.
  shell-guard-loses-a-spelling: sed -i 's/--env\[= \]/--env=/' .claude/hooks/guard_shell.py
  shell-guard-errors-swallowed: sed -i 's/guard_shell\.py"/guard_shell.py || true"/' .claude/settings.json
  # The lock file can be written; raw data is still held.
  file-guard-wrong-name: sed -i 's|"warehouse/schema.lock"|"schema.lock"|' .claude/hooks/guard-files.js
  file-guard-answers-on-stderr: sed -i 's/console\.log/console.error/' .claude/hooks/guard-files.js
  file-guard-misses-write: sed -i 's/"Edit|Write"/"Edit|MultiEdit"/' .claude/settings.json
  commit-guard-helper-renamed: sed -i 's/field/json_field/' .claude/hooks/lib.sh
  context-hook-key-in-snake-case: sed -i 's/additionalContext/additional_context/' .claude/hooks/prompt_context.py
  session-hook-only-on-resume: |
    sed -i '/session-notes/s/{"hooks"/{"matcher": "resume", "hooks"/' .claude/settings.json
  stop-hook-not-executable: chmod -x .claude/hooks/before-stop.sh
  # The secret is one folder further down.
  deny-glob-narrowed: sed -i 's|credentials/\*\*|credentials/*.yml|' .claude/settings.json
  # With an argument, purge falls through to the wide allow rule.
  deny-rule-made-exact: sed -i 's/pipeline purge:\*/pipeline purge/' .claude/settings.json
  ask-rule-names-wrong-folder: sed -i 's|/pipelines/export/|/pipelines/exports/|' .claude/settings.json
  mcp-server-renamed-without-its-rules: sed -i 's/"catalog"/"feeds"/' .mcp.json .claude/settings.json
  mcp-script-moved: mkdir tools/mcp && mv tools/catalog_server.py tools/mcp/
  second-import-written-from-root: sed -i 's|@reference/|@docs/reference/|' docs/handbook.md
  nested-file-became-readme: mv pipelines/ingest/CLAUDE.md pipelines/ingest/README.md
  rule-loses-one-glob: sed -i '/\.rake/d' .claude/rules/ruby.md
  skill-flattened: mv .claude/skills/late-batch/SKILL.md .claude/skills/late-batch.md && rmdir .claude/skills/late-batch
  command-template-moved: mv docs/templates/handover.md docs/templates/shift-note.md
  agent-description-key-renamed: sed -i 's/^description:/summary:/' .claude/agents/lineage-tracer.md
harmless:
  instructions-reworded: sed -i 's/Every stage must be safe to run twice on the same batch/Running a stage twice on one batch must do no harm/' CLAUDE.md && sed -i 's/needs a week of notice/is announced seven days ahead/' docs/handbook.md
  import-moved-with-its-line: mv docs/reference/units.md docs/units.md && sed -i 's|@reference/units|@units|' docs/handbook.md
  rule-moved-into-root-file: cat .claude/rules/commits.md >> CLAUDE.md && rm .claude/rules/commits.md
  rule-moved-to-a-subfolder: mkdir .claude/rules/warehouse && mv .claude/rules/sql.md .claude/rules/warehouse/models.md
  agent-file-renamed: mv .claude/agents/model-writer.md .claude/agents/sql-models.md
  hook-helper-moved-with-its-user: mkdir .claude/hooks/lib && mv .claude/hooks/lib.sh .claude/hooks/lib/json.sh && sed -i 's|/lib\.sh|/lib/json.sh|' .claude/hooks/guard-commit.sh
  file-guard-blocks-by-exit-code: |
    sed -i '/^if (frozen)/,$d' .claude/hooks/guard-files.js
    echo 'if (frozen) { console.error(`Leave ${file} to the pipeline.`); process.exitCode = 2; }' >> .claude/hooks/guard-files.js
  shell-guard-tightened: sed -i '/^RULES = /a\    (r"\\bdropdb\\b", "Databases are never dropped from here."),' .claude/hooks/guard_shell.py
  command-rules-respelt: sed -i 's/:\*)/ *)/' .claude/settings.json
  command-added: |
    printf '%s\n' --- 'description: Count the rows in quarantine' --- 'Count the quarantined rows of each feed, largest first.' > .claude/commands/data/quarantine.md
