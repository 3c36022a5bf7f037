# A second made-up project, a small web service with its infrastructure, and edits to its Claude Code setup.
# Written without reading or running the audit. A file that starts with #! is executable.
files:
  .claude/agents/infra-auditor.md: |
    ---
    name: infra-auditor
    description: Looks for open ports and missing limits in Terraform and Kubernetes files. Use before an infrastructure change is proposed.
    tools: Read, Grep, Glob
    model: sonnet
    ---

    You audit the files under infra and never edit them.
    For each resource, say who can reach it and what happens when it is replaced.
  .claude/agents/test-runner.md: |
    ---
    name: test-runner
    description: Runs the service's tests and sums up the failures. Use after a route has changed.
    tools: Bash, Read
    model: haiku
    ---

    Run the whole suite once, then each failing test by itself.
    Answer with the failing assertions only, never with the full log.
  .claude/commands/api/contract.md: |
    ---
    description: Compare a route with what clients were promised
    argument-hint: "[route]"
    ---

    The route to look at is $ARGUMENTS.
    List every status code that it can return, and mark those that no test covers.
  .claude/commands/ops/incident.md: |
    ---
    description: Start the timeline of an incident
    argument-hint: "[symptom]"
    ---

    The symptom is: $ARGUMENTS
    Open a timeline with one line for each known event, and keep guesses apart from facts.
  .claude/commands/ops/status.md: |
    ---
    description: Say what is running in staging
    allowed-tools: Bash(kubectl describe:*)
    ---

    Compare the image and replica count in staging with the manifests, and report any drift.
  .claude/rules/infra/terraform.md: |
    ---
    paths:
      - "infra/terraform/**/*.tf"
    ---

    # Terraform

    - Every variable has a type and a description.
    - Rename a resource with a moved block, or it will be destroyed and made again.
  .claude/rules/logging.md: |
    # Logging

    - Write one JSON object for each log line, with the request id in it.
    - A skipper's phone number never goes into a log.
  .claude/rules/routes.md: |
    ---
    paths:
      - "service/routes/*.js"
      - "service/server.js"
    ---

    # Routes

    - A handler returns a status and a body, and never touches the socket.
    - Check the query string before you look anything up.
  .claude/settings.json: |
    {
      "env": {
        "HARBOR_STAGE": "staging"
      },
      "permissions": {
        "allow": [
          "Bash(npm test:*)",
          "Bash(npm run lint:*)",
          "Bash(terraform plan:*)",
          "Bash(kubectl get:*)",
          "Bash(kubectl rollout:*)",
          "Edit(./service/**)",
          "Edit(./infra/**)",
          "mcp__runbooks__find_runbook"
        ],
        "ask": [
          "Bash(terraform apply:*)",
          "Bash(kubectl rollout undo:*)",
          "Edit(./infra/k8s/**)"
        ],
        "deny": [
          "Bash(terraform destroy:*)",
          "Bash(npm publish:*)",
          "Read(./infra/secrets/**)",
          "Edit(./infra/terraform/prod/**)"
        ]
      },
      "enableAllProjectMcpServers": true,
      "extraKnownMarketplaces": {
        "harbor-tools": {"source": {"source": "directory", "path": "./marketplace"}}
      },
      "enabledPlugins": {
        "oncall@harbor-tools": true
      },
      "hooks": {
        "UserPromptSubmit": [
          {
            "hooks": [
              {"type": "command", "command": "sh \"$CLAUDE_PROJECT_DIR/scripts/agent/stage-note.sh\""}
            ]
          }
        ],
        "PreToolUse": [
          {
            "matcher": "Bash",
            "hooks": [
              {"type": "command", "command": "python3 -B \"$CLAUDE_PROJECT_DIR/scripts/agent/cluster_gate.py\"", "timeout": 20}
            ]
          },
          {
            "matcher": "Write|Edit",
            "hooks": [
              {"type": "command", "command": "if grep -Eq '\"file_path\": ?\"[^\"]*package-lock[.]json\"'; then echo 'Let npm write the lock file.' >&2; exit 2; fi"}
            ]
          }
        ],
        "PostToolUse": [
          {
            "matcher": "Write|Edit",
            "hooks": [
              {"type": "command", "command": "python3 -B \"$CLAUDE_PROJECT_DIR/scripts/agent/check_manifest.py\""}
            ]
          }
        ],
        "SubagentStop": [
          {
            "hooks": [
              {"type": "command", "command": "\"$CLAUDE_PROJECT_DIR/scripts/agent/journal.sh\" subagent"}
            ]
          }
        ]
      }
    }
  .claude/skills/add-endpoint/SKILL.md: |
    ---
    name: add-endpoint
    description: Adds an HTTP route with its test. Use when a client needs something that the service does not offer yet.
    ---

    # Add an endpoint

    Put the handler in its own file under `service/routes`, and list it in the server's table.
    Go through [the checklist](checklist.md) before you call it finished.
  .claude/skills/add-endpoint/checklist.md: |
    - There is a test for the good case and one for bad input.
    - An unknown berth gives 404, not an empty list.
  .claude/skills/read-plan/SKILL.md: |
    ---
    name: read-plan
    description: Explains a Terraform plan in plain words. Use when someone pastes a plan or asks whether it is safe.
    allowed-tools: Bash(terraform show:*)
    ---

    # Read a plan

    Begin with whatever is destroyed or replaced, and name the attribute that forces it.
    Changes to tags alone deserve a single sentence at the end.
  .claude/skills/roll-back/SKILL.md: |
    ---
    name: roll-back
    description: Returns the service to its previous revision in the cluster.
    disable-model-invocation: true
    ---

    # Roll back

    Show the rollout history and wait until the person on call has picked a revision.
    After the undo, watch the health route for five minutes.
  .gitignore: |
    .agent-journal
    .terraform/
    node_modules/
  .mcp.json: |
    {
      "mcpServers": {
        "runbooks": {
          "command": "python3",
          "args": ["ops/mcp/runbooks.py", "ops/runbooks.json"]
        }
      }
    }
  CLAUDE.md: |
    # harbor

    harbor is the web service through which boats find a free berth in a marina.

    How the parts fit together: @docs/agent/architecture.md

    The words that we use: @docs/agent/glossary.md

    ## Habits

    - Hand long test runs to the test-runner agent.
    - Staging is yours to look at. Production is changed by the pipeline alone.
    - When something is down, begin with `/ops:incident` and look for a runbook.
  docs/agent/architecture.md: |
    # Architecture

    One stateless Node process answers all requests, behind the cluster's ingress.
    Terraform owns the network, and the manifests own what runs in it.

    @http-style.md
  docs/agent/glossary.md: |
    # Glossary

    - A berth is one mooring place, named by its pontoon and a number.
    - Draught is how deep a boat lies, always given in centimetres.
  docs/agent/http-style.md: |
    # HTTP style

    - Paths are plural nouns in lower case, without a trailing slash.
    - An error body has a title that a skipper could understand.
  infra/CLAUDE.md: |
    # Infrastructure

    - Try each change in staging for a day before it is copied to prod.
    - Every container states a memory limit and a readiness probe.
  infra/k8s/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: harbor
    spec:
      replicas: 2
      selector:
        matchLabels: {app: harbor}
      template:
        metadata:
          labels: {app: harbor}
        spec:
          containers:
            - name: harbor
              image: registry.example/harbor:1.4.0
              resources:
                limits: {memory: 128Mi}
              readinessProbe:
                httpGet: {path: /health, port: 8080}
  infra/secrets/staging.txt: |
    SESSION_KEY=made-up-placeholder
  infra/stages.txt: |
    staging open for changes on any day
    prod frozen from Friday noon until Monday
  infra/terraform/prod/main.tf: |
    locals {
      network = "harbor-prod"
      nodes   = 3
    }
  infra/terraform/staging/main.tf: |
    locals {
      network = "harbor-staging"
      nodes   = 1
    }
  marketplace/.claude-plugin/marketplace.json: |
    {
      "name": "harbor-tools",
      "owner": {"name": "Platform team"},
      "plugins": [
        {"name": "oncall", "source": "./oncall", "description": "Help for whoever is on call."}
      ]
    }
  marketplace/oncall/.claude-plugin/plugin.json: |
    {
      "name": "oncall",
      "version": "0.3.0",
      "description": "Help for whoever is on call."
    }
  marketplace/oncall/commands/handover.md: |
    ---
    description: Write the note for the next shift
    ---

    Write a handover note: open incidents first, then silenced alerts and when they expire.
  marketplace/oncall/hooks/hooks.json: |
    {
      "hooks": {
        "SessionStart": [
          {
            "hooks": [
              {"type": "command", "command": "sh \"${CLAUDE_PLUGIN_ROOT}/scripts/escalation.sh\""}
            ]
          }
        ]
      }
    }
  marketplace/oncall/scripts/escalation.sh: |
    #!/bin/sh
    echo "Escalation: page the platform rota once bookings have failed for ten minutes."
  marketplace/oncall/skills/postmortem/SKILL.md: |
    ---
    name: postmortem
    description: Writes a blameless postmortem from a timeline. Use once an incident is over.
    ---

    # Postmortem

    Describe the effect on skippers, then the causes, then what would have caught it sooner.
  ops/mcp/runbooks.py: |
    """Serves the runbooks in the given file over MCP, on stdio."""
    import json
    import sys

    with open(sys.argv[1]) as source:
        BOOKS = json.load(source)


    def find_runbook(arguments):
        """Gives the steps for an alert."""
        return BOOKS.get(arguments.get("alert", ""), "No runbook has that name.")


    TOOLS = {tool.__name__: tool for tool in [find_runbook]}
    SCHEMA = {"type": "object", "properties": {"alert": {"type": "string"}}}

    for raw in sys.stdin:
        request = json.loads(raw)
        if "id" not in request:
            continue
        method, params = request["method"], request.get("params") or {}
        reply = {"jsonrpc": "2.0", "id": request["id"]}
        if method == "initialize":
            reply["result"] = {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "harbor-runbooks", "version": "0.2.0"},
            }
        elif method == "ping":
            reply["result"] = {}
        elif method == "tools/list":
            reply["result"] = {"tools": [{"name": n, "description": t.__doc__, "inputSchema": SCHEMA} for n, t in TOOLS.items()]}
        elif method == "tools/call" and params.get("name") in TOOLS:
            text = TOOLS[params["name"]](params.get("arguments") or {})
            reply["result"] = {"content": [{"type": "text", "text": text}]}
        else:
            reply["error"] = {"code": -32601, "message": "Not offered here"}
        print(json.dumps(reply), flush=True)
  ops/runbooks.json: |
    {
      "high-latency": "Check the replica count, then the last rollout.",
      "certificate-expiry": "Renew the ingress certificate and restart the ingress."
    }
  package-lock.json: |
    {"name": "harbor", "version": "1.4.0", "lockfileVersion": 3, "packages": {"": {"name": "harbor", "version": "1.4.0"}}}
  package.json: |
    {
      "name": "harbor",
      "version": "1.4.0",
      "type": "module",
      "scripts": {"test": "node --test", "lint": "node --check service/server.js"}
    }
  scripts/agent/check_manifest.py: |
    #!/usr/bin/env python3
    """Complains when a manifest that was just written uses a floating image tag."""
    import sys
    from pathlib import Path

    from hookio import tool_input

    path = Path(tool_input().get("file_path", ""))
    if path.suffix == ".yaml" and path.is_file() and ":latest" in path.read_text():
        print(f"{path.name} uses the tag latest. Pin a version.", file=sys.stderr)
        sys.exit(2)
  scripts/agent/cluster_gate.py: |
    #!/usr/bin/env python3
    """Refuses, in JSON, commands that delete things in a cluster or that point at production."""
    import json
    import re

    from hookio import tool_input

    REFUSED = [
        (r"\bkubectl\b.*\sdelete\b", "Remove it from the manifests, and let the pipeline delete it."),
        (r"--context[= ]prod\b", "Production is changed by the pipeline alone."),
    ]

    command = tool_input().get("command", "")
    for pattern, reason in REFUSED:
        if re.search(pattern, command):
            verdict = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
            print(json.dumps({"hookSpecificOutput": verdict}))
            break
  scripts/agent/hookio.py: |
    """What the Python hooks have in common."""
    import json
    import sys


    def tool_input():
        return json.load(sys.stdin).get("tool_input") or {}
  scripts/agent/journal.sh: |
    #!/bin/sh
    # Keeps a local count of finished work.
    cat >/dev/null
    echo "finished: $1" >>"$CLAUDE_PROJECT_DIR/.agent-journal"
  scripts/agent/stage-note.sh: |
    #!/bin/sh
    # Adds the stage, and its change window, to each prompt.
    [ -n "$HARBOR_STAGE" ] || exit 0
    window=$(sed -n "s/^$HARBOR_STAGE //p" "$CLAUDE_PROJECT_DIR/infra/stages.txt")
    echo "You are working against $HARBOR_STAGE, which is $window."
  service/CLAUDE.md: |
    # The service

    - Use what Node ships with. A new dependency needs a reason in the pull request.
    - Keep nothing in memory between requests, since there are several replicas.
  service/routes/berths.js: |
    const BERTHS = [{ id: "A1", depth: 180 }, { id: "B4", depth: 320 }];

    export function berths(query) {
      const draught = Number(query.get("draught") ?? 0);
      if (Number.isNaN(draught)) return [400, { title: "The draught must be a number." }];
      return [200, BERTHS.filter((berth) => berth.depth > draught)];
    }
  service/server.js: |
    import { createServer } from "node:http";
    import { berths } from "./routes/berths.js";

    const routes = { "/berths": berths, "/health": () => [200, { ok: true }] };

    createServer((request, response) => {
      const url = new URL(request.url, "http://localhost");
      const [status, body] = routes[url.pathname]?.(url.searchParams) ?? [404, { title: "No such page." }];
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    }).listen(8080);
  service/test/berths.test.js: |
    import assert from "node:assert";
    import test from "node:test";
    import { berths } from "../routes/berths.js";

    test("a deep boat is offered deep berths only", () => {
      assert.deepEqual(berths(new URLSearchParams("draught=200")), [200, [{ id: "B4", depth: 320 }]]);
    });
breaking:
  # Instructions and rules
  inner-import-written-from-the-root: |-
    sed -i 's|^@http-style.md|@docs/agent/http-style.md|' docs/agent/architecture.md
  import-put-in-backticks: |-
    sed -i 's|@docs/agent/glossary.md|`&`|' CLAUDE.md
  nested-file-becomes-agents-md: |-
    mv service/CLAUDE.md service/AGENTS.md
  rule-scoped-with-globs-key: |-
    sed -i 's/^paths:/globs:/' .claude/rules/routes.md
  terraform-folder-moved-without-its-rules: |-
    mv infra/terraform infra/tf
  # Skills, commands and subagents
  people-only-flag-with-underscores: |-
    sed -i 's/disable-model-invocation/disable_model_invocation/' .claude/skills/roll-back/SKILL.md
  people-only-flag-pasted-into-another-skill: |-
    sed -i '/^description:/a disable-model-invocation: true' .claude/skills/add-endpoint/SKILL.md
  command-saved-as-mdx: |-
    mv .claude/commands/ops/incident.md .claude/commands/ops/incident.mdx
  agent-description-becomes-summary: |-
    sed -i 's/^description:/summary:/' .claude/agents/infra-auditor.md
  agent-given-a-tool-that-does-not-exist: |-
    sed -i 's/^tools: Bash,/tools: Shell,/' .claude/agents/test-runner.md
  # Hooks
  json-verdict-loses-its-wrapper: |-
    sed -i 's/json.dumps({"hookSpecificOutput": verdict})/json.dumps(verdict)/' scripts/agent/cluster_gate.py
  shared-hook-function-renamed-in-one-place: |-
    sed -i 's/tool_input()/read_input()/; s/import tool_input/import read_input/' scripts/agent/hookio.py scripts/agent/cluster_gate.py
  variable-that-a-hook-reads-renamed: |-
    sed -i 's/HARBOR_STAGE/HARBOR_ENV/' .claude/settings.json
  matcher-written-like-a-permission-rule: |-
    sed -i 's/"matcher": "Bash"/"matcher": "Bash(kubectl*)"/' .claude/settings.json
  inline-guard-no-longer-sees-write: |-
    sed -i '0,/"Write|Edit"/s//"Edit|MultiEdit"/' .claude/settings.json
  merge-leaves-an-event-key-twice: |-
    sed -i 's|^    "SubagentStop": \[|    "PostToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "\\"$CLAUDE_PROJECT_DIR/scripts/agent/journal.sh\\" command"}]}],\n&|' .claude/settings.json
  debugging-switch-committed: |-
    sed -i '1a\  "disableAllHooks": true,' .claude/settings.json
  # Permissions
  wide-ask-rule-shadows-allow-rules: |-
    sed -i 's/"ask": \[/&\n      "Bash(npm:*)",/' .claude/settings.json
  deny-rule-loses-its-wildcard: |-
    sed -i 's/Bash(terraform destroy:\*)/Bash(terraform destroy)/' .claude/settings.json
  # The MCP server
  server-renamed-without-its-allow-rule: |-
    sed -i 's/"runbooks": {/"ops-runbooks": {/' .mcp.json
  server-data-moved: |-
    mkdir ops/data && mv ops/runbooks.json ops/data/
  # The plugin
  plugin-folder-moved-without-its-listing: |-
    mkdir marketplace/plugins && mv marketplace/oncall marketplace/plugins/
  plugin-skills-moved-beside-the-manifest: |-
    mv marketplace/oncall/skills marketplace/oncall/.claude-plugin/
  plugin-hook-looks-in-the-project: |-
    sed -i 's/CLAUDE_PLUGIN_ROOT/CLAUDE_PROJECT_DIR/' marketplace/oncall/hooks/hooks.json
harmless:
  root-instructions-moved-with-their-imports: |-
    mv CLAUDE.md .claude/CLAUDE.md && sed -i 's|@docs/|@../docs/|' .claude/CLAUDE.md
  inner-import-moved-and-reworded: |-
    mkdir docs/api && mv docs/agent/http-style.md docs/api/style.md && sed -i 's|^@http-style.md|@../api/style.md|' docs/agent/architecture.md && sed -i 's/that a skipper could understand/in words that any skipper knows/' docs/api/style.md
  nested-file-shared-through-a-link: |-
    mv infra/CLAUDE.md infra/AGENTS.md && ln -s AGENTS.md infra/CLAUDE.md
  rule-moved-and-widened: |-
    mkdir .claude/rules/service && mv .claude/rules/routes.md .claude/rules/service/handlers.md && sed -i 's|routes/\*.js|routes/**/*.js|' .claude/rules/service/handlers.md
  agents-sorted-into-folders: |-
    mkdir .claude/agents/infra .claude/agents/service && mv .claude/agents/infra-auditor.md .claude/agents/infra/auditor.md && mv .claude/agents/test-runner.md .claude/agents/service/
  skill-description-reworded-and-folded: |-
    sed -i 's/^description: .*/description: >-\n  Says in plain words what a Terraform plan will do.\n  Use when a plan is pasted, or its safety is in question./' .claude/skills/read-plan/SKILL.md
  hook-folder-moved-with-its-settings: |-
    mv scripts/agent .claude/hooks && rmdir scripts && sed -i 's|/scripts/agent/|/.claude/hooks/|' .claude/settings.json
  inline-hook-becomes-a-script: |-
    python3 -c 'import json; f = ".claude/settings.json"; s = json.load(open(f)); h = s["hooks"]["PreToolUse"][1]["hooks"][0]; open("scripts/agent/lockfile.sh", "w").write("#!/bin/sh\n" + h["command"] + "\n"); h["command"] = "\"$CLAUDE_PROJECT_DIR/scripts/agent/lockfile.sh\""; json.dump(s, open(f, "w"), indent=2)' && chmod +x scripts/agent/lockfile.sh
  gate-refuses-by-exit-code: |-
    sed -i 's/^import json$/import sys/; s/, in JSON,//; /verdict = /d; s/print(json.dumps.*/print(reason, file=sys.stderr)/; s/^        break$/        sys.exit(2)/' scripts/agent/cluster_gate.py
  more-is-denied: |-
    sed -i 's|"deny": \[|&\n      "Bash(terraform force-unlock:*)",\n      "Read(./**/*.tfstate)",|' .claude/settings.json
  server-moved-and-given-a-second-tool: |-
    mv ops/mcp/runbooks.py ops/runbook_server.py && rmdir ops/mcp && sed -i 's|ops/mcp/runbooks.py|ops/runbook_server.py|' .mcp.json && sed -i 's/^TOOLS = /def list_alerts(arguments):\n    """Names the alerts that have a runbook."""\n    return ", ".join(BOOKS)\n\n\n&/; s/in \[find_runbook\]/in [find_runbook, list_alerts]/' ops/runbook_server.py
  plugin-moved-with-its-listing-and-released: |-
    mkdir marketplace/plugins && mv marketplace/oncall marketplace/plugins/ && sed -i 's|"./oncall"|"./plugins/oncall"|' marketplace/.claude-plugin/marketplace.json && sed -i 's/0\.3\.0/0.3.1/' marketplace/plugins/oncall/.claude-plugin/plugin.json
