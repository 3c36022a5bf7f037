name: flipwatch
description: Tells you when a coding agent's hook, rule, skill or permission stops working.
branding:
  icon: activity
  color: orange

inputs:
  command:
    description: "`run` (as the event calls for), `evaluate`, `watch`, `watchdog`, `merge` or `publish`."
    default: run
  suite:
    description: The folder that holds flipwatch.yaml.
    default: .
  case:
    description: Only these cases, with commas between them.
    default: ""
  agent:
    description: Only these agents, each NAME or NAME@VERSION.
    default: ""
  tag:
    description: Only cases with one of these tags.
    default: ""
  args:
    description: More arguments for the command, such as `--no-skips --budget 5usd`. They are quoted as in a shell, but no shell reads them. A budget is for each shard.
    default: ""
  shard:
    description: "K/N: run one part of the suite, and leave publishing and the verdict to `merge`."
    default: ""
  shards:
    description: For `merge`, the folder that holds the shards' run folders.
    default: ""
  overdue-hours:
    description: For `watchdog`, how old the last run may be.
    default: "36"
  fail-on-flip:
    description: "`false` keeps the job green on a flip. Cells that were not judged still fail it."
    default: "true"
  token:
    description: The GitHub token. With none, the action prints what it would have published.
    default: ${{ github.token }}
  webhook:
    description: A URL to tell of each new flip.
    default: ""
  artifact:
    description: The name under which the workflow uploads `folder`, so that posts can link to it.
    default: ""
  publish:
    description: "`now`, or `later`, which leaves publishing and the job's result to `command: publish`."
    default: now
  plan:
    description: For `publish`, the output `plan` of an earlier step of the same job. If it is empty, nothing is done.
    default: ""
  python:
    description: Python 3.11 or later, with its venv module.
    default: python3

outputs:
  status:
    description: ok, flipped, error, gate-failed, invalid, nothing-ran, refused or idle.
    value: ${{ steps.run.outputs.status || steps.plan.outputs.status || steps.install.outputs.status }}
  flips:
    description: How many cells flipped.
    value: ${{ steps.run.outputs.flips || '0' }}
  report:
    description: The path of report.json. Empty when there is none.
    value: ${{ steps.run.outputs.report }}
  folder:
    description: The run's folder, with report.md and the evidence. Empty when there is none. The runner deletes it after the job, so upload it to keep it.
    value: ${{ steps.run.outputs.folder }}
  plan:
    description: "What `command: publish` takes. Empty when there is nothing to publish."
    value: ${{ steps.plan.outputs.plan }}

# A cancelled job signals only each step's top process, hence `exec`.
runs:
  using: composite
  steps:
    - name: Install flipwatch
      id: install
      shell: bash
      working-directory: ${{ github.action_path }} # so that no file of a pull request picks the Python
      env:
        PYTHON: ${{ inputs.python }}
        PUBLISH: ${{ inputs.publish }}
      run: |
        if [ "$PUBLISH" != now ] && [ "$PUBLISH" != later ]; then
          echo "::error title=flipwatch::the input 'publish' must be 'now' or 'later'"
          echo status=invalid >> "$GITHUB_OUTPUT"
          exit 2
        fi
        exec "$PYTHON" -I "$GITHUB_ACTION_PATH/scripts/install_action.py" >> "$GITHUB_OUTPUT"

    - name: Decide what to run, and fetch the history
      id: plan
      if: inputs.command != 'publish'
      shell: bash
      env:
        FLIPWATCH: ${{ steps.install.outputs.flipwatch }}
        FLIPWATCH_INPUTS: >-
          {"command": ${{ toJSON(inputs.command) }},
          "suite": ${{ toJSON(inputs.suite) }},
          "case": ${{ toJSON(inputs.case) }},
          "agent": ${{ toJSON(inputs.agent) }},
          "tag": ${{ toJSON(inputs.tag) }},
          "args": ${{ toJSON(inputs.args) }},
          "shard": ${{ toJSON(inputs.shard) }},
          "shards": ${{ toJSON(inputs.shards) }},
          "overdue-hours": ${{ toJSON(inputs.overdue-hours) }},
          "fail-on-flip": ${{ toJSON(inputs.fail-on-flip) }}}
        FLIPWATCH_WORKFLOW_TOKEN: ${{ github.token }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: exec "$FLIPWATCH" action plan

    # The tokens go before Python starts, or they would stay readable in /proc. act exports inputs
    # as INPUT_*, and a workflow may have set the others for the whole job.
    - name: Run the agents
      id: run
      if: steps.plan.outputs.plan != ''
      shell: bash
      env:
        FLIPWATCH: ${{ steps.install.outputs.flipwatch }}
        FLIPWATCH_PLAN: ${{ steps.plan.outputs.plan }}
      run: |
        unset GITHUB_TOKEN GH_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN INPUT_TOKEN
        unset ACTIONS_RUNTIME_TOKEN ACTIONS_ID_TOKEN_REQUEST_TOKEN INPUT_WEBHOOK FLIPWATCH_WEBHOOK_URL
        unset FLIPWATCH_WORKFLOW_TOKEN
        exec "$FLIPWATCH" action run

    # A job that was cancelled, or ran out of time, must reach a person too.
    - name: Publish
      if: >-
        always() && steps.install.outputs.flipwatch != '' && (
        inputs.command == 'publish' && inputs.plan != '' ||
        inputs.publish == 'now' && steps.plan.outputs.plan != '')
      shell: bash
      env:
        FLIPWATCH: ${{ steps.install.outputs.flipwatch }}
        FLIPWATCH_ARTIFACT: ${{ inputs.artifact }}
        FLIPWATCH_PLAN: ${{ steps.plan.outputs.plan || inputs.plan }}
        FLIPWATCH_WORKFLOW_TOKEN: ${{ github.token }}
        FLIPWATCH_WEBHOOK_URL: ${{ inputs.webhook || env.FLIPWATCH_WEBHOOK_URL }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: exec "$FLIPWATCH" action publish
