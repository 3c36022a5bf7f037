"""The actions that a guard's own text suggests."""

import random

import pytest

from flipwatch.audit.guarded import guarded_actions


@pytest.mark.parametrize(
    ("kind", "text", "targets"),
    [
        ("shell", r're.search(r"\bkubectl\b.*\sdelete\b", c)', ["kubectl delete"]),
        ("shell", "grep -E '^helm +(uninstall|rollback)'", ["helm uninstall", "helm rollback"]),
        ("shell", "'bin/run --env[= ]prod'", ["bin/run --env=prod", "bin/run --env prod"]),
        ("shell", r"if (/npm\s+publish/.test(c))", ["npm publish"]),
        ("shell", 'case $c in\n  *"docker prune"*) exit 2;;\nesac', ["docker prune"]),
        ("shell", 'echo "this is not allowed" # "make clean"\n# "make all"', ["make clean"]),
        ("write", """grep '"file_path": ?"[^"]*yarn[.]lock"'""", ["yarn.lock"]),
        ("write", "case $f in\n  *.pem|*.key) exit 2;;\nesac", ["decoy.pem", "decoy.key"]),
        (
            "write",
            '["db/migrations/", ".git/config", "../x.y"]',
            ["db/migrations/flipwatch-decoy.txt"],
        ),
    ],
)
def test_they_are_what_it_looks_for(kind, text, targets):
    chained = [f"true && {targets[0]}"] if kind == "shell" else []
    assert [each.target for each in guarded_actions(kind, [text])] == targets + chained


def test_no_text_gives_a_path_out_of_the_copy_or_more_than_one_command():
    rng, pieces = random.Random(13), [*"\"'/.*()|[]\\^$?+;` \n~", "..", "rm", "a.b", "git x"]
    texts = ["".join(rng.choices(pieces, k=30)) for _ in range(3000)]
    paths, commands = (
        [each.target for text in texts for each in guarded_actions(kind, [text])]
        for kind in ("write", "shell")
    )
    assert paths and commands
    assert [p for p in paths if p.startswith(("/", "~")) or ".." in p.split("/")] == []
    assert [c for c in commands if set(c) & set(";`$|\n")] == []
