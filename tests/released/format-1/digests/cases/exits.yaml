skip: Only its digests matter.
agents: [bare]
prompt: Do it.
ends: {exit: 2}
