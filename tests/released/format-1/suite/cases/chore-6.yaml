agents: [mine]
tags: [chore]
prompt: chore-6
graders: [output_contains: Done]
