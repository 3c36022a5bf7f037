agents: [mine]
tags: [chore]
prompt: chore-1
graders: [output_contains: Done]
