"""A later release may add to these. It may not remove, rename or reorder."""

import dataclasses
import inspect
import signal

import pytest
import typer
import yaml
from pydantic import BaseModel

import flipwatch
from flipwatch.cli import COMMANDS, build_app
from tests.released.frozen import lost, read_json
from tests.support.project import REPOSITORY, wait_until

RELEASED = read_json("interfaces.json")


def plain(default):
    """The default itself where it is data; a class's name is no part of the API."""
    if isinstance(default, list | tuple):
        return [plain(each) for each in default]
    return default if isinstance(default, str | int | float | None) else "<object>"


def signature(function):
    given = inspect.signature(function).parameters.values()
    named = [each for each in given if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    named = [each for each in named if each.name not in ("self", "cls")]
    return {
        "positional": [each.name for each in named if each.kind != each.KEYWORD_ONLY],
        "required": [each.name for each in named if each.default is each.empty],
        "defaults": {e.name: plain(e.default) for e in named if e.default is not e.empty},
        "keywords": [each.name for each in named if each.kind != each.POSITIONAL_ONLY],
        "variadic": [each.kind.name for each in given if each.kind.name.startswith("VAR")],
    }


def members(kind):
    found = {}
    for name in (
        set(dir(kind)) - {*dir(BaseModel), *dir(Exception), *dir(tuple)} | vars(kind).keys()
    ):
        if not name.startswith(("_", "model_")) or name in ("__getitem__", "__bool__"):
            value = getattr(kind, name)
            found[name] = signature(value) if inspect.isroutine(value) else None
    if dataclasses.is_dataclass(kind):
        found |= dict.fromkeys(field.name for field in dataclasses.fields(kind))
    if issubclass(kind, BaseModel):
        found |= dict.fromkeys(kind.model_fields)
    if kind is flipwatch.StreamReader:
        found |= attributes(type("Reader", (kind,), {"read": lambda *_: True})())
    if kind in (flipwatch.Event, flipwatch.UsageError):
        found |= attributes(kind())
    return dict(sorted(found.items()))


def attributes(instance):
    return dict.fromkeys(
        name for name in dir(instance) if name in vars(instance) and name[0] != "_"
    )


def describe_name(name):
    value = getattr(flipwatch, name)
    if not callable(value):
        return {"call": None, "members": {}}
    return {"call": signature(value), "members": members(value) if inspect.isclass(value) else {}}


def describe_command(command):
    def described(each):
        return {
            "required": each.required,
            "many": each.multiple or each.nargs == -1,
            "takes_value": not getattr(each, "is_flag", False),
            "default": plain(each.default),
        }

    options = [each for each in command.params if each.param_type_name == "option"]
    return {
        "arguments": [described(each) for each in command.params if each not in options],
        "flags": {
            flag: described(each) | {"same_as": sorted(each.opts)}
            for each in options
            for flag in each.opts + each.secondary_opts
        },
    }


@pytest.fixture(scope="module")
def commands():
    root = typer.main.get_command(build_app(set(COMMANDS)))
    return {"flipwatch": root, **root.commands}


def assert_takes_the_same_calls(old, new):
    assert new["positional"][: len(old["positional"])] == old["positional"]
    assert set(new["required"]) <= set(old["required"])
    assert set(new["keywords"]) >= set(old["keywords"])
    assert set(new["variadic"]) >= set(old["variadic"])
    assert lost(old["defaults"], new["defaults"]) == []


def assert_takes_the_same_words(old, new, name):
    assert (name, new["takes_value"], new["default"]) == (name, old["takes_value"], old["default"])
    assert new["required"] <= old["required"] and new["many"] >= old["many"], name
    assert set(new.get("same_as", ())) >= set(old.get("same_as", ())), name


@pytest.mark.parametrize("name", RELEASED["python"])
def test_a_public_name_keeps_its_signature_and_members(name):
    assert name in flipwatch.__all__
    old, new = RELEASED["python"][name], describe_name(name)
    assert old["members"].keys() - new["members"].keys() == set()
    # Whether a model shows its fields as a signature depends on what was built before it.
    if old["call"] and not hasattr(getattr(flipwatch, name), "model_fields"):
        assert_takes_the_same_calls(old["call"], new["call"])
    for member, call in old["members"].items():
        if call:
            assert_takes_the_same_calls(call, new["members"][member])
        else:
            assert new["members"][member] is None, f"{member} has become a method"


def test_a_finding_unpacks_and_a_usage_error_lists_its_problems(project):
    assert tuple(flipwatch.Finding(True, "why")) == (True, "why")
    project.write("flipwatch.yaml", "agents: {mine: {command: [sh]}}\nretrys: 1\n")
    with pytest.raises(flipwatch.UsageError) as raised:
        flipwatch.run(project.root)
    [problem] = raised.value.problems
    assert (problem.file, problem.line, "retrys" in problem.message) == ("flipwatch.yaml", 2, True)


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_keeps_its_arguments_and_flags(commands, name):
    old, new = RELEASED["commands"][name], describe_command(commands[name])
    assert old["flags"].keys() - new["flags"].keys() == set()
    assert len(new["arguments"]) >= len(old["arguments"])
    for place, argument in enumerate(old["arguments"]):
        assert_takes_the_same_words(argument, new["arguments"][place], f"argument {place}")
    for flag, option in old["flags"].items():
        assert_takes_the_same_words(option, new["flags"][flag], flag)
    added = new["arguments"][len(old["arguments"]) :]
    added += [option for flag, option in new["flags"].items() if flag not in old["flags"]]
    assert not any(each["required"] for each in added)


def test_help_keeps_its_short_flag(project):
    assert "--version" in project.flipwatch("-h").stdout


def test_the_action_keeps_its_inputs_defaults_and_outputs():
    action = yaml.safe_load((REPOSITORY / "action.yml").read_text())
    defaults = {name: each.get("default") for name, each in action["inputs"].items()}
    assert lost(RELEASED["action"]["inputs"], defaults) == []
    assert not any(each.get("required") for each in action["inputs"].values())
    assert set(action["outputs"]) >= set(RELEASED["action"]["outputs"])


@pytest.mark.parametrize(
    ("code", "script", "args"),
    [
        (0, "echo Done", []),
        (1, "echo No", ["--trials", 1, "--fail-on", "fail"]),
        (2, "echo Done", ["--agent", "nobody"]),
        (3, "echo No", ["--trials", 4]),
        (4, "exit 9", []),
        (5, "echo Done", ["--probes"]),
    ],
)
def test_exit_codes_keep_their_meaning(project, code, script, args):
    project.shell_agent(script)
    project.case("works", expected="pass", graders=[{"output_contains": "Done"}])
    project.flipwatch("run", *args, code=code)


@pytest.mark.parametrize(("code", "sent"), [(130, signal.SIGINT), (143, signal.SIGTERM)])
def test_a_stopped_run_exits_by_its_signal(project, code, sent):
    started = project.tmp / "started"
    project.shell_agent(f'touch "{started}"; sleep 60')
    project.case("waits", graders=["git_clean"])
    process = project.start("run")
    wait_until(started.exists)
    process.send_signal(sent)
    process.communicate(timeout=60)
    assert process.returncode == code
