agents: [mine]
tags: [chore]
prompt: chore-5
graders: [output_contains: Done]
