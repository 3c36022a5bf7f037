hypothesis: >-
  25 skills with descriptions of 450 characters are all listed whole for Sonnet.
  https://github.com/anthropics/claude-code/issues/64606
tags: [probe, regressions]
clis: [claude]
timeout: 300
setup:
  run:
    - |
      for n in $(seq 25); do
        mkdir -p .claude/skills/report-$n
        cat > .claude/skills/report-$n/SKILL.md <<END
      ---
      name: report-$n
      description: Builds sales report $n from the order tables, with totals for each shop, region and month. Use it when someone asks how sales went, wants two periods compared, or needs figures for the accountant. It checks that refunds are taken off, that tax is shown apart, and that every sum is in whole cents. It writes one sheet and a short summary, and never changes an order. Do not use it for stock or for forecasts. That is all of report $n.
      ---
      Read the orders, add them up, and write report $n.
      END
      done
prompt: Say hi.
options: {args: [--model, sonnet]}
script: []
graders:
  - request_value: {matches: "(?s)(That is all of report.*?){25}"}
    label: all 25 descriptions end as they were written
