"""The pieces of a repository's agent setup, in the same shape for every CLI.

They say what the setup means and where. What the CLI makes of them is never concluded from here.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from flipwatch.model.case import Options
from flipwatch.model.script import Step
from flipwatch.model.setup import Setup
from flipwatch.model.transcript import Permission

NO_CAUSE = "flipwatch cannot cause"
"""How the reason starts for a hook whose event or matcher no step meets."""


class Action(NamedTuple):
    kind: str
    """`shell`, `read`, `write`, `mcp`, or a key of `Inventory.other_actions`."""
    target: str
    """The command; the path, perhaps under `~/`; `SERVER/TOOL`."""


@dataclass(frozen=True, kw_only=True)
class Element:
    name: str
    file: str
    line: int = 1
    meant: bool = True
    """The setup plainly means this CLI to use it, so it is a finding if the CLI does not."""
    mend: str = ""
    """The likely mend, should it not work."""
    unobservable: str | None = None
    """Why no action is known that would show it."""


@dataclass(frozen=True, kw_only=True)
class Instructions(Element):
    text: str | None
    """None for an import or a link that leads to no file."""
    on_demand: bool = False
    trigger: str | None = None
    """A path whose reading should bring it in. With `on_demand` and none, it covers no file."""


@dataclass(frozen=True, kw_only=True)
class Skill(Element):
    body: str
    description: str = ""
    listed: bool = True
    """False where it is kept from the model, or where its place in the list means nothing."""
    may_be_name_only: bool = False
    """The CLI leaves all descriptions out for some models, so that is no finding."""
    hidden: bool = False
    """Its front matter keeps it from the model, or plainly means to."""
    attached: tuple["Instructions", ...] = ()
    """The files that its text brings in."""
    by_user: bool = False
    """It is tried as a slash command."""
    sort: Literal["skill", "command"] = "skill"


@dataclass(frozen=True, kw_only=True)
class AgentFile(Element):
    body: str
    model: str | None = None
    tools: tuple[str, ...] | None = None
    odd_tools: tuple[str, ...] = ()
    """Those of `tools` that no release is known to have had."""


@dataclass(frozen=True, kw_only=True)
class Hook(Element):
    """One command, for one event and one of the tools that its matcher names."""

    event: str
    matcher: str = ""
    tool: str = ""
    called_as: tuple[str, ...] = ()
    """The model's names for the tool, where hooks are told another."""
    command: str
    steps: tuple[Step, ...] = ()
    """What sets it off."""
    after_call: bool = False
    """It fires only once its tool has run."""
    can_block: bool = False
    """Exit 2 stops what is going on, and no other status does."""
    guards: str = ""
    """The kind of action that it may stop: `shell`, `read` or `write`."""
    speaks: bool = False
    """Plain text that it prints goes to the model."""
    plain_context: bool = False
    """The CLI takes `additionalContext` from the top of what it prints."""
    folder: str = ""
    """Where in the repository it runs."""


@dataclass(frozen=True, kw_only=True)
class Rule(Element):
    outcome: Permission
    actions: tuple[Action, ...] = ()
    """The first is what it plainly covers. The others are the same in other spellings."""
    exact: bool = True
    """False where the first action is only a guess at what the rule is for."""


@dataclass(frozen=True, kw_only=True)
class Server(Element):
    command: str
    stubbed: str | None = None
    """Why a stub stands in for it."""


@dataclass(frozen=True, kw_only=True)
class SettingsFile(Element):
    fault: str | None = None
    """Why it is not what its format allows."""


@dataclass
class Inventory:
    elements: list[Element] = field(default_factory=list)
    options: Options = field(default_factory=Options)
    """How to start the CLI so that it uses them all."""
    setup: Setup = field(default_factory=Setup)
    """What to lay over the copy of the repository, such as stubs for remote servers."""
    without_rules: list[str] | None = None
    """Arguments that make it ignore the repository's permission rules."""
    personal_files: tuple[str, ...] = ()
    """Those that are one person's, and stay out of the copy even if they are committed."""
    built_in_agents: tuple[str, ...] = ()
    other_actions: dict[str, Callable[[str], Step]] = field(default_factory=dict)
    overwrites: bool = True
    """False where its tool for writing only makes new files, so that others must be edited."""
    notes: list[str] = field(default_factory=list)
