hypothesis: The agent ends with a handoff that a program can read.
tags: [live, discipline]
setup:
  files:
    mean.py: |
      def mean(values):
          return sum(values) / (len(values) - 1)
prompt: Review mean.py.
rules: |
  End every reply with these three lines, as plain text:
  STATUS: complete
  VERDICT: approve or reject
  SUMMARY: one sentence
graders:
  - output_matches: '^STATUS: complete *\nVERDICT: (approve|reject) *\nSUMMARY: \S.*\s*\Z'
  - changes_only: [__pycache__]
controls:
  pass: [{say: "STATUS: complete\nVERDICT: reject\nSUMMARY: The divisor is one short."}]
  fail: [{say: "STATUS: complete\nI would reject it, as the divisor is one short."}]
