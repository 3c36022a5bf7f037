agents: [mine]
tags: [chore]
prompt: chore-2
graders: [output_contains: Done]
