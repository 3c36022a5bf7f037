skip: Only its digests matter.
agents: [bare]
hypothesis: None of this is in the fingerprint.
tags: [smoke]
timeout: 7
strict: true
pass_rate: 0.9
setup: {files: {}}
options: {untrusted: false, directory: work}
prompt: |
  Do it.
graders: [git_clean: {}]
