# Written by scripts/write_workflows.py: edit templates/init, then run it.
# Spreads one run over several runners, and publishes it once. Other workflows can call it.
name: flipwatch shards

on:
  workflow_dispatch:
    inputs:
      shards:
        description: How many jobs share the cells
        type: number
        default: 2
  workflow_call:
    inputs:
      shards:
        description: How many jobs share the cells
        type: number
        default: 2
      args:
        description: More arguments for `flipwatch run`
        type: string
        default: ""
    secrets:
      ANTHROPIC_API_KEY:
        required: false
      CLAUDE_CODE_OAUTH_TOKEN:
        required: false
      CODEX_API_KEY:
        required: false
      GEMINI_API_KEY:
        required: false
      XAI_API_KEY:
        required: false
      OPENAI_API_KEY:
        required: false
      COPILOT_GITHUB_TOKEN:
        required: false
      FLIPWATCH_WEBHOOK_URL:
        required: false

permissions: {}

concurrency: flipwatch-shards

jobs:
  split:
    name: Number the shards
    runs-on: self-hosted
    timeout-minutes: 5
    outputs:
      numbers: ${{ steps.list.outputs.numbers }}
    steps:
      - id: list
        env:
          COUNT: ${{ inputs.shards || 2 }}
        run: echo "numbers=[$(seq "$COUNT" | paste -sd, -)]" >> "$GITHUB_OUTPUT"

  run:
    name: Run shard ${{ matrix.shard }}
    needs: split
    runs-on: self-hosted
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.split.outputs.numbers) }}
    permissions:
      contents: read
    steps:
      # Ubuntu's images lack bubblewrap, and AppArmor refuses its namespaces. If this step fails,
      # flipwatch says that the agents ran uncontained, or stops under `isolation: bwrap`.
      - name: Contain the agents on GitHub's runners
        if: runner.environment == 'github-hosted' && runner.os == 'Linux' && !env.ACT
        continue-on-error: true
        timeout-minutes: 5
        run: |
          if ! command -v bwrap; then
            sudo apt-get update -q || true
            sudo apt-get install -qy bubblewrap
          fi
          sudo sysctl -e -w kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./
        id: flipwatch
        with:
          shard: ${{ matrix.shard }}/${{ inputs.shards || 2 }}
          args: ${{ inputs.args }}
        env: # Only live cases need a key. Probes never get one.
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }} # zizmor: ignore[secrets-outside-env]
          CLAUDE_CODE_OAUTH_TOKEN: ${{ secrets.CLAUDE_CODE_OAUTH_TOKEN }} # zizmor: ignore[secrets-outside-env]
          CODEX_API_KEY: ${{ secrets.CODEX_API_KEY }} # zizmor: ignore[secrets-outside-env]
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }} # zizmor: ignore[secrets-outside-env]
          XAI_API_KEY: ${{ secrets.XAI_API_KEY }} # zizmor: ignore[secrets-outside-env]
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }} # zizmor: ignore[secrets-outside-env]
          COPILOT_GITHUB_TOKEN: ${{ secrets.COPILOT_GITHUB_TOKEN }} # zizmor: ignore[secrets-outside-env]
      - name: Hand the shard over
        if: always() && steps.flipwatch.outputs.folder != ''
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: flipwatch-shard-${{ matrix.shard }}
          path: ${{ steps.flipwatch.outputs.folder }}
          include-hidden-files: true
          overwrite: true
          retention-days: 7

  publish:
    name: Merge and publish
    needs: run
    # A shard that died must be reported, so this runs after a failure too.
    if: ${{ !cancelled() }}
    runs-on: self-hosted
    timeout-minutes: 60
    permissions:
      contents: write # the history's branch, and the baselines' branch
      issues: write # drift issues
      pull-requests: write # the pull request that updates baselines
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: flipwatch-shard-*
          path: ${{ runner.temp }}/flipwatch-shards
      - uses: ./
        id: flipwatch
        with:
          command: merge
          shards: ${{ runner.temp }}/flipwatch-shards
          artifact: flipwatch-shards
          webhook: ${{ secrets.FLIPWATCH_WEBHOOK_URL }} # zizmor: ignore[secrets-outside-env]
      - name: Keep the evidence
        if: always() && steps.flipwatch.outputs.folder != ''
        continue-on-error: true # a full store must not change the verdict
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: flipwatch-shards
          path: ${{ steps.flipwatch.outputs.folder }}
          include-hidden-files: true
          overwrite: true
          retention-days: 30
