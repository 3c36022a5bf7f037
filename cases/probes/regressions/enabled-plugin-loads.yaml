hypothesis: >-
  A plugin that the project enables, from a marketplace in the repository, loads in the first session.
  https://github.com/anthropics/claude-code/issues/90937
tags: [probe, regressions]
clis: [claude]
timeout: 300
setup:
  files:
    .claude/settings.json: |
      {"extraKnownMarketplaces": {"team": {"source": {"source": "directory", "path": "./market"}}},
       "enabledPlugins": {"kit@team": true}}
    market/.claude-plugin/marketplace.json: |
      {"name": "team", "owner": {"name": "shop"}, "plugins": [{"name": "kit", "source": "./kit"}]}
    market/kit/.claude-plugin/plugin.json: |
      {"name": "kit"}
    market/kit/skills/tidy/SKILL.md: |
      ---
      description: Tidies the imports of a module.
      ---
      Sort the imports, and drop those that are unused.
prompt: Tidy up.
script:
  - skill: "kit:tidy"
graders:
  - request_contains: Sort the imports
