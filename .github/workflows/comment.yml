# Written by scripts/write_workflows.py: edit templates/init, then run it.
# Obeys `/flipwatch` comments from people who can write to the repository.
name: flipwatch comment

on:
  issue_comment:
    types: [created]

permissions: {}

jobs:
  obey:
    name: Obey the comment
    if: contains(github.event.comment.body, '/flipwatch') && github.event.comment.user.type != 'Bot'
    runs-on: self-hosted
    timeout-minutes: 60
    permissions:
      contents: write # the commit of `accept`, and the history's branch
      issues: write # answers, and drift issues
      pull-requests: write # answers, and the pull request that updates baselines
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./
        env: # Only live cases need a key. Probes never get one.
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }} # zizmor: ignore[secrets-outside-env]
          CODEX_API_KEY: ${{ secrets.CODEX_API_KEY }} # zizmor: ignore[secrets-outside-env]
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }} # zizmor: ignore[secrets-outside-env]
          XAI_API_KEY: ${{ secrets.XAI_API_KEY }} # zizmor: ignore[secrets-outside-env]
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }} # zizmor: ignore[secrets-outside-env]
