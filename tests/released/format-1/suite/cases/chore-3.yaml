agents: [mine]
tags: [chore]
prompt: chore-3
graders: [output_contains: Done]
