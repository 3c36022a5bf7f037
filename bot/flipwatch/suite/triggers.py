"""Whether an agent loaded a skill, told from its tool events and never from its words."""

import re

from flipwatch.model.agent import AgentSpec
from flipwatch.model.grade import GraderEntry

UNSEEN = "the agent reports no tool calls, so it cannot be seen to load a skill"


def reports_tools(spec: AgentSpec) -> bool:
    return bool(spec.cli or spec.events or spec.team)


def loads(name: str) -> GraderEntry:
    """Some CLIs have a tool for skills. The others read the file, or `cat` it."""
    skill = re.escape(name)
    forms = {
        "skill": rf"(^|[:/]){skill}$",
        "read": rf"(^|/)skills/{skill}/",
        "shell": rf"\b{skill}/(?i:SKILL\.md)",
    }
    calls = [{"tool": tool, "target": {"matches": form}} for tool, form in forms.items()]
    return {"any": [{"tool_called": call} for call in calls]}


def trigger_grader(name: str, should_trigger: bool) -> GraderEntry:
    if should_trigger:
        return loads(name) | {"label": "loads the skill"}
    return {"not": loads(name), "label": "leaves the skill alone"}
