# Written by scripts/write_workflows.py: edit templates/init, then run it.
# Opens an issue when the nightly run is overdue. It runs on GitHub's runners, as yours may be down.
name: flipwatch watchdog

on:
  schedule:
    - cron: "3 16 * * *"
  workflow_dispatch:

permissions: {}

concurrency: flipwatch-watchdog

jobs:
  watchdog:
    name: Look for an overdue run
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read # why the nightly run did not finish
      contents: write # what it has seen, on the history's branch
      issues: write # the issue about an overdue run
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./
        id: flipwatch
        with:
          command: watchdog
          overdue-hours: 36
