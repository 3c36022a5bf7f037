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
      statuses: write # a pull request's verdict, after a rerun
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
          artifact: flipwatch-comment
        env: # Only live cases need a key. Probes never get one.
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }} # zizmor: ignore[secrets-outside-env]
          CLAUDE_CODE_OAUTH_TOKEN: ${{ secrets.CLAUDE_CODE_OAUTH_TOKEN }} # zizmor: ignore[secrets-outside-env]
          CODEX_API_KEY: ${{ secrets.CODEX_API_KEY }} # zizmor: ignore[secrets-outside-env]
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }} # zizmor: ignore[secrets-outside-env]
          XAI_API_KEY: ${{ secrets.XAI_API_KEY }} # zizmor: ignore[secrets-outside-env]
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }} # zizmor: ignore[secrets-outside-env]
          COPILOT_GITHUB_TOKEN: ${{ secrets.COPILOT_GITHUB_TOKEN }} # zizmor: ignore[secrets-outside-env]
      - name: Keep the evidence
        if: always() && steps.flipwatch.outputs.folder != ''
        continue-on-error: true # a full store must not change the verdict
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: flipwatch-comment
          path: ${{ steps.flipwatch.outputs.folder }}
          include-hidden-files: true
          overwrite: true
          retention-days: 30
