agents: [mine]
tags: [chore]
prompt: chore-4
graders: [output_contains: Done]
