# Written by scripts/write_workflows.py: edit templates/init, then run it.
# Runs the suite each night. A flip opens an issue, and a pull request that records it.
name: flipwatch

on:
  schedule:
    - cron: "3 3 * * *"
  workflow_dispatch:
    inputs:
      case:
        description: Only these cases
      agent:
        description: Only these agents, each NAME or NAME@VERSION
      tag:
        description: Only cases with these tags

permissions: {}

concurrency: flipwatch

jobs:
  run:
    name: Run the suite
    runs-on: self-hosted
    timeout-minutes: 180
    permissions:
      contents: write # the history's branch, and the baselines' branch
      issues: write # drift issues
      pull-requests: write # the pull request that updates baselines
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./
        with:
          case: ${{ inputs.case }}
          agent: ${{ inputs.agent }}
          tag: ${{ inputs.tag }}
          webhook: ${{ secrets.FLIPWATCH_WEBHOOK_URL }} # zizmor: ignore[secrets-outside-env]
        env: # Only live cases need a key. Probes never get one.
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }} # zizmor: ignore[secrets-outside-env]
          CODEX_API_KEY: ${{ secrets.CODEX_API_KEY }} # zizmor: ignore[secrets-outside-env]
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }} # zizmor: ignore[secrets-outside-env]
          XAI_API_KEY: ${{ secrets.XAI_API_KEY }} # zizmor: ignore[secrets-outside-env]
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }} # zizmor: ignore[secrets-outside-env]
      - name: Prove the graders on their controls
        if: ${{ !cancelled() }}
        uses: ./
        with:
          args: --controls
