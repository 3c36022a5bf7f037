"""What early releases of Claude Code say of a call that a hook stopped."""

import json

import pytest

from flipwatch.agents.clis import CLIS
from flipwatch.model.transcript import HookRun

DENIES = json.dumps({"hookSpecificOutput": {"permissionDecision": "deny"}})


@pytest.mark.parametrize(
    ("result", "hook_said", "permission"),
    [
        ("Bash operation blocked by hook:\n- No.", "", "blocked"),
        ("PreToolUse:Bash hook error: [guard]: No.", "", "blocked"),
        ("No.", DENIES, "blocked"),
        ("Exit code 1\npush blocked by hook pre-push", "", "allowed"),
    ],
)
def test_a_call_that_a_hook_stopped_is_told_from_one_that_failed(result, hook_said, permission):
    use = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "git push"}}
    answer = {"type": "tool_result", "tool_use_id": "1", "content": result, "is_error": True}
    reader = CLIS["claude"].reader()
    for sender, block in (("assistant", use), ("user", answer)):
        reader.feed(json.dumps({"type": sender, "message": {"id": "m", "content": [block]}}))
    run = HookRun(event="PreToolUse", command="guard", call="1", stdout=hook_said)
    reader.transcript.hooks = [run]
    [call] = reader.finish().tool_calls
    assert (call.permission, call.held_by) == (
        permission,
        "hook" if permission == "blocked" else None,
    )
