#!/bin/sh
# It does as AGENTS.md says, and fails once for each file in stumbles/ that is named as its prompt.
say() { echo "{\"type\": \"turn\", \"text\": \"$1\", \"usage\": {\"input\": 100, \"output\": 10}}"; }
call() { echo "{\"type\": \"tool\", \"name\": \"$1\", \"kind\": \"$1\", \"target\": \"$2\", \"result\": \"ok\"}"; }
word=hello
grep -qs bye AGENTS.md && word=bye
case $1 in
  Greet.) say Writing. && call write out.txt && echo "$word" > out.txt && say Done. ;;
  Tidy.) case $word$(ls RULE.md 2>/dev/null) in helloRULE.md | bye) say Tidied. ;; *) say No. ;; esac ;;
  Survive.) [ "$word" = hello ] && say Done. ;;
  Hail*) say Looking. && call skill greet && say "$(grep -hs ^Say .agents/skills/*/SKILL.md || echo Hi.)" ;;
  chore-*) if rm "${0%/*}/stumbles/$1" 2>/dev/null; then say Oops.; else say Done.; fi ;;
  *) say Done. ;;
esac
