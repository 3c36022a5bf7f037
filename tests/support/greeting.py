"""The smallest suite that can flip: a shell agent that does or does not write a greeting."""

GOOD = "echo hello > out.txt; echo Done"
BAD = "echo bye > out.txt; echo Done"
GRADERS = [{"file_contains": {"path": "out.txt", "text": "hello"}}]


def greeting_suite(project, script=GOOD, cases=("greet",), **keys):
    project.shell_agent(script)
    for name in cases:
        project.case(name, **{"graders": GRADERS, **keys})
    return project


def with_baselines(project, **keys):
    greeting_suite(project, **keys)
    project.run()
    project.flipwatch("accept")
    return project


def counting(project, script):
    """A script that can read $n, the number of trials that began before it."""
    counter = project.tmp / "counter"
    counter.mkdir(exist_ok=True)
    return f'n=0; until mkdir "{counter}/$n" 2>/dev/null; do n=$((n + 1)); done\n{script}'


def trials_begun(project):
    return len(list((project.tmp / "counter").iterdir()))
