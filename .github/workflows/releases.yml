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
          command: watch
          artifact: flipwatch-releases
          webhook: ${{ secrets.FLIPWATCH_WEBHOOK_URL }} # zizmor: ignore[secrets-outside-env]
      - name: Keep the evidence
        if: always() && steps.flipwatch.outputs.folder != ''
        continue-on-error: true # a full store must not change the verdict
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: flipwatch-releases
          path: ${{ steps.flipwatch.outputs.folder }}
          include-hidden-files: true
          overwrite: true
          retention-days: 30
