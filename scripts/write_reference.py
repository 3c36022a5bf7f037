"""Fill the marked blocks of docs/reference/ from the code: python -m scripts.write_reference"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import typer
import yaml
from pydantic import BaseModel

from flipwatch.agents.adapter import Adapter
from flipwatch.agents.clis import CLIS
from flipwatch.agents.prepare import unsupported
from flipwatch.cli import COMMANDS, GROUPS, build_app
from flipwatch.graders.base import Grader
from flipwatch.graders.expectations import TextTest
from flipwatch.graders.logic import ENTRY_ANCHOR
from flipwatch.graders.table import GRADERS, WithDescriptions
from flipwatch.model import agent, case, config, script, setup
from flipwatch.model.baseline import Baseline
from flipwatch.model.transcript import Price
from flipwatch.suite.schemas import GRADER_LISTS
from tests.support.releases import PINNED

REPOSITORY = Path(__file__).resolve().parent.parent
FOLDER = REPOSITORY / "docs/reference"
BLOCK = re.compile(r"(<!-- generated: (.*?) -->\n).*?(<!-- /generated -->)", re.DOTALL)

Model = type[BaseModel]
Schema = dict[str, Any]

# Each page's headings, in order. A model that a key leads to must be here.
SECTIONS: dict[str, dict[Model, str]] = {
    "suite.md": {
        config.Config: "Top level",
        agent.AgentSpec: "Agent",
        agent.Endpoint: "Chat model",
        agent.Team: "Team",
        agent.Role: "Role",
        config.Audit: "Audit",
        config.ExpectedAction: "Expected action",
        agent.JudgeSpec: "Judge",
        Price: "Price",
        config.SkillSpec: "Skill",
        config.EvalSettings: "Eval",
        config.TableSpec: "Table",
        config.Finding: "Table finding",
        config.Observation: "Table observation",
        config.GitHubSettings: "GitHub",
        config.Webhook: "Webhook",
        config.Ignored: "Ignored",
    },
    "case.md": {
        case.Case: "Top level",
        case.CliOverride: "Override for a CLI",
        case.Variant: "Variant",
        agent.AgentSettings: "Agent settings",
        case.Requires: "Requirements",
        case.ExitEnding: "Exit",
        setup.Setup: "Setup",
        setup.Source: "Source",
        setup.Stub: "Stub",
        case.Options: "Options",
        case.Dialog: "Dialog",
        case.StubServer: "Stub server",
        script.Step: "Step",
        script.Write: "Write",
        script.Edit: "Edit",
        script.McpCall: "MCP call",
        script.Spawn: "Spawn",
        script.RawTool: "Tool call",
        script.Fault: "Fault",
        script.StepUsage: "Usage",
    },
}
PLACES = {
    model.__name__: f"[{title}]({page}#{title.lower().replace(' ', '-')})"
    for page, sections in SECTIONS.items()
    for model, title in sections.items()
} | {"TextTest": "[text test](graders.md#values)", "Bounds": "[count](graders.md#values)"}
PLAIN = {"string": "text", "integer": "integer", "number": "number", "boolean": "boolean"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}

# What a case uses, as the arguments of `unsupported`.
USES: dict[str, dict[str, Any]] = {
    "`rules`": {"rules": "x"},
    "`max_turns`": {"options": {"max_turns": 1}},
    "`allow_tools`": {"options": {"allow_tools": ["shell"]}},
    "`deny_tools`": {"options": {"deny_tools": ["shell"]}},
    "`env`": {"options": {"env": {"X": "x"}}},
    "`args`": {"options": {"args": ["x"]}},
    "`untrusted`": {"options": {"untrusted": True}},
    "`images`": {"options": {"images": ["x"]}},
    "`directory: worktree`": {"options": {"directory": "worktree"}},
    "`directory: missing`": {"options": {"directory": "missing"}},
    "`subfolder`": {"options": {"subfolder": "x"}},
    "`follow_ups`": {"options": {"follow_ups": ["x"]}},
    "`resume: latest`": {"options": {"resume": "latest"}},
    "`resume: fork`": {"options": {"resume": "fork"}},
    "`first_release`": {"options": {"first_release": "1"}},
    "`permission_mode`": {"options": {"permission_mode": "unset"}},
    "`on_ask: deny`": {"options": {"on_ask": "deny"}},
    "`on_ask: allow`": {"options": {"on_ask": "allow"}},
    "`dry_shell`": {"options": {"dry_shell": True}},
    "`record_hooks`": {"options": {"record_hooks": True}},
    "`mcp_servers`": {"options": {"mcp_servers": {"x": {}}}},
    "`plugins`": {"options": {"plugins": ["x"]}},
    "A `command` step": {"script": [script.Step(command="x")]},
    "A `compact` step": {"script": [script.Step(compact=True)]},
}


class Undescribed(Exception):
    """A key, a grader, a flag or an input has no description."""


def described(name: str, text: str | None) -> str:
    if not (text and text.strip()):
        raise Undescribed(name)
    return " ".join(text.split())


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines
    )


def ticks(names: Iterable[object], between: str = ", ") -> str:
    return between.join(f"`{name}`" for name in names)


def properties(model: Model) -> Schema:
    schema = model.model_json_schema(schema_generator=WithDescriptions)
    return schema.get("properties") or schema["$defs"][model.__name__]["properties"]


def value_of(schema: Schema) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return "call" if name == "CallFilter" else PLACES[name]
    if ENTRY_ANCHOR in schema:
        return "grader"
    if "anyOf" in schema:
        forms = (value_of(each) for each in schema["anyOf"] if each.get("type") != "null")
        return " or ".join(dict.fromkeys(forms)).replace("text or list of text", "names")
    if "enum" in schema or "const" in schema:
        return ticks(schema.get("enum") or [schema["const"]])
    if schema.get("type") == "array":
        return f"list of {value_of(schema['items'])}"
    if schema.get("type") == "object":
        inner = schema.get("additionalProperties") or next(
            iter(schema.get("patternProperties", {}).values()), True
        )
        return f"mapping of {value_of(inner)}" if isinstance(inner, dict) else "mapping"
    if "type" not in schema:
        return "any"
    limits = [f"{sign} {schema[key]:,}" for key, sign in BOUNDS.items() if key in schema]
    return " ".join([schema.get("format") or PLAIN[schema["type"]], ", ".join(limits)]).strip()


def key_rows(model: Model) -> Iterator[tuple[str, list[str]]]:
    """Each field's name, with its key, value, default and meaning."""
    schemas = properties(model)
    for name, field in model.model_fields.items():
        schema = schemas[key := field.alias or name]
        default = schema.get("default")
        shown = default if isinstance(default, str) else json.dumps(default)
        unset = default is None or default is False or default in ("", [], {})
        usual = "required" if field.is_required() else "" if unset else f"`{shown}`"
        meaning = described(f"{model.__name__}.{key}", schema.get("description"))
        of_graders = key in GRADER_LISTS and schema.get("type") != "object"
        value = "list of [grader](graders.md)" if of_graders else value_of(schema)
        yield name, [f"`{key}`", value, usual, meaning]


def keys(model: Model) -> str:
    return table(("Key", "Value", "Default", "Meaning"), (row for _, row in key_rows(model)))


def sections(page: str) -> str:
    """A key that a model inherits is described once on a page."""
    parts, shown = [], {}
    for model, title in SECTIONS[page].items():
        own, shared = [], {}
        for name, row in key_rows(model):
            origin = next(each for each in model.__mro__ if name in each.__annotations__)
            first = shown.setdefault((origin, name), model)
            if first is model:
                own.append(row)
            else:
                shared.setdefault(PLACES[first.__name__], []).append(row[0])
        parts += [f"## {title}", " ".join((model.__doc__ or "").split())]
        parts += [f"It takes {', '.join(names)}, as in {place}." for place, names in shared.items()]
        parts += [table(("Key", "Value", "Default", "Meaning"), own)] if own else []
    return "\n\n".join(filter(None, parts)).replace(f"]({page}#", "](#")


def built_in_graders() -> list[type[Grader]]:
    return [each for each in GRADERS.values() if each.__module__.startswith("flipwatch.")]


def graders(*modules: str) -> str:
    """The graders of these files, then their options. One that several share is shown once."""
    family = [each for each in built_in_graders() if each.__module__.split(".")[-1] in modules]
    summary, options = [], {}
    for grader in family:
        rows = {name: row for name, row in key_rows(grader) if name != "given_label"}
        short = grader.shorthand
        names = [f"**{row[0]}**" if name == short else row[0] for name, row in rows.items()]
        names.sort(key=lambda name: not name.startswith("**"))
        summary.append([f"`{grader.key}`", ", ".join(names), described(grader.key, grader.__doc__)])
        for row in rows.values():
            options.setdefault(tuple(row), []).append(grader.key)
    names = [row[0] for row in options]
    rows = [
        [f"{key} of {ticks(users)}" if names.count(key) > 1 else key, *rest]
        for (key, *rest), users in sorted(options.items(), key=lambda item: item[0][0])
    ]
    head = ("Option", "Value", "Default", "Meaning")
    text = f"{table(('Grader', 'Options', 'Checks'), summary)}\n\n{table(head, rows)}"
    return text.replace("](graders.md#", "](#")


def flag_rows(command: Any) -> Iterator[list[str]]:
    for each in (each for each in command.params if not each.hidden):
        usage, _ = each.get_help_record(typer.Context(command))
        name = f"`{each.metavar if each.param_type_name == 'argument' else usage}`"
        meaning = described(f"{command.name} {name}", each.help)
        if each.default not in (None, False):
            meaning += f" [default: {each.default}]"
        yield [name, re.sub(r"\[default: (.*)\]", r"Default: \1.", meaning).replace("..", ".")]


def commands() -> str:
    loaded = typer.main.get_command(build_app(set(COMMANDS))).commands
    parts = []
    for group, names in GROUPS.items():
        parts.append(f"## {group}")
        for name in names:
            rows = flag_rows(loaded[name])
            own = (row for row in rows if row[0] not in ("`--suite PATH`", "`--json`"))
            parts += [f"### {name}", described(name, loaded[name].help)]
            parts += [table(("Flag", "Meaning"), listed)] if (listed := list(own)) else []
    return "\n\n".join(parts)


def action(part: str) -> str:
    entries = yaml.safe_load((REPOSITORY / "action.yml").read_text())[part].items()
    rows = [[f"`{name}`", described(name, each.get("description"))] for name, each in entries]
    if part == "outputs":
        return table(("Output", "Meaning"), rows)
    defaults = [f"`{each['default']}`" if each["default"] else "" for _, each in entries]
    both = ([*row, default] for row, default in zip(rows, defaults, strict=True))
    return table(("Input", "Meaning", "Default"), both)


def adapters() -> dict[str, Adapter]:
    return {name: CLIS[name] for name in sorted(PINNED)}


def releases() -> str:
    rows = []
    for name, each in adapters().items():
        bridge = each.in_mode("acp").bridge
        through = f"`{bridge.package.name}` {bridge.version}" if bridge else ""
        modes = ticks(["headless", *each.modes])
        rows.append(
            [f"`{name}`", each.title, f"`{each.package.name}`", PINNED[name], modes, through]
        )
    return table(("`cli`", "Program", "npm package", "Tested on", "Modes", "ACP bridge"), rows)


def logins() -> str:
    rows = [
        [
            "" if number else f"`{name}`",
            f"`{login.name}`" + ", if named" * login.only_if_named,
            login.form,
            login.payer,
        ]
        for name, each in adapters().items()
        for number, login in enumerate(each.all_logins)
    ]
    return table(("`cli`", "Login, best first", "Form", "Who pays"), rows)


def tools() -> str:
    own = [{str(k): v for k, v in each.reader.tools.items()} for each in adapters().values()]
    kinds = ("shell", "write", "read", "skill", "spawn")
    rows = ([f"`{kind}`", *(ticks(each.get(kind, ())) for each in own)] for kind in kinds)
    return table(("", *(f"`{name}`" for name in adapters())), rows)


def options(mode: str) -> str:
    """Only what some agent lacks has a row."""
    forms: dict[str, dict[str, Any]] = {
        name: {"cli": name}
        for name, each in adapters().items()
        if mode == "headless" or mode in each.modes
    }
    forms |= {"command": {"command": ["x", "{rules}"]}} if mode != "terminal" else {}
    forms |= {"chat": {"chat": {}}} if mode == "headless" else {}
    specs = [agent.AgentSpec(**form, mode=mode) for form in forms.values()]
    rows = []
    for label, use in USES.items():
        given = use | {"options": case.Options(**use.get("options", {}))}
        rows.append([label, *("no" if unsupported(spec, **given) else "yes" for spec in specs)])
    return table(("", *(f"`{name}`" for name in forms)), (row for row in rows if "no" in row))


def corrections() -> str:
    rows = (
        [f"`{name}`", str(number), text]
        for name, each in adapters().items()
        for number, text in enumerate(each.launch_corrections, 1)
    )
    return table(("`cli`", "`launch_revision`", "Correction"), rows)


WRITERS: dict[str, Callable[..., str]] = {
    "baseline": partial(keys, Baseline),
    "text-test": partial(keys, TextTest),
    "sections": sections,
    "graders": graders,
    "commands": commands,
    "action": action,
    "releases": releases,
    "logins": logins,
    "tools": tools,
    "options": options,
    "corrections": corrections,
}


def filled(text: str) -> str:
    """A block's marker names its writer, and then that writer's arguments."""

    def fill(block: re.Match[str]) -> str:
        name, *arguments = block[2].split()
        return f"{block[1]}\n{WRITERS[name](*arguments)}\n\n{block[3]}"

    return BLOCK.sub(fill, text)


def main() -> None:
    for page in FOLDER.glob("*.md"):
        page.write_text(filled(page.read_text()))


if __name__ == "__main__":
    main()
