# Written by scripts/write_workflows.py: edit templates/init, then run it.
# Does nothing unless an agent has a new release, and then runs the probes on it.
name: flipwatch releases

on:
  schedule:
    - cron: "33 * * * *"
  workflow_dispatch:

permissions: {}

concurrency: flipwatch-releases

jobs:
  watch:
    name: Probe new releases
    runs-on: self-hosted
    timeout-minutes: 55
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
          command: watch
          webhook: ${{ secrets.FLIPWATCH_WEBHOOK_URL }} # zizmor: ignore[secrets-outside-env]
