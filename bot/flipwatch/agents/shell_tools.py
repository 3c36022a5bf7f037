"""Shell scripts that stand between a CLI and what it starts: a recording wrapper, a stub server."""

from collections.abc import Callable, Sequence
from pathlib import Path
from shlex import quote

from flipwatch.agents.events import Event
from flipwatch.agents.home import OWN_FOLDER
from flipwatch.model.case import StubServer
from flipwatch.model.transcript import HookRun, ToolCall, Transcript
from flipwatch.sandbox import Sandbox
from flipwatch.sandbox.files import remove

NOT_RUN = "flipwatch-did-not-run-this"
"""What a dry shell prints for each command."""
AGENT_MARK = "FLIPWATCH_AGENT_COMMAND"
"""A variable for a CLI to give to the agent's commands alone, if their text does not tell them."""
MARKED = f'"${{{AGENT_MARK}:+$1}}"'
"""The `Adapter.agent_commands` of such a CLI."""

_RECORDS = f"{OWN_FOLDER}/hooks"
_LARGEST_OUTPUT = 200_000
_MOST_RUNS = 5_000

_WRAPPER = """\
#!/bin/sh
case $1 in {agent_commands}) {run_for_agent};; esac
shell=${{FLIPWATCH_HOOK_SHELL:-/bin/sh}}
record=$(mktemp -d {records}/XXXXXXXX) || exit
printf %s "$1" > "$record/command"
# A hook gets one JSON object and the end of its input. A server gets a line, and must answer it.
IFS= read -r first
case $first in
  *'"jsonrpc":"2.0"'*)
    {{ printf '%s\\n' "$first"; cat; }} | {{
      "$shell" -c "$1" 2> "$record/stderr"
      echo $? > "$record/exit"
      kill $$
    }}
    exit;;
  # A script never mends what a Stop hook objects to, so the hook would never let it stop.
  *'"stop_hook_active":true'*) rm -r "$record"; exit;;
esac
{{ printf '%s\\n' "$first"; cat; }} > "$record/input"
"$shell" -c "$1" < "$record/input" > "$record/stdout" 2> "$record/stderr"
status=$?
echo $status > "$record/exit"
cat "$record/stdout"
cat "$record/stderr" >&2
exit $status
"""

_BASH_ENV = """\
if [ -n "${{BASH_EXECUTION_STRING-}}" ]; then
  unset BASH_ENV
  FLIPWATCH_HOOK_SHELL=$BASH exec {wrapper} "$BASH_EXECUTION_STRING"
fi
"""

_SERVER = """\
#!/bin/sh
sleep {delay}
while IFS= read -r line; do
  id=$(printf '%s\\n' "$line" | sed -n 's/.*"id": *\\("[^"]*"\\|[0-9][0-9]*\\).*/\\1/p')
  key=result
  case $line in
    *'"tools/call"'*)
      named='s/.*"params": *{{ *"name": *"\\([^"]*\\)".*/\\1/p;t'
      tool=$(printf '%s\\n' "$line" | sed -n -e "$named" -e 's/.*"name": *"\\([^"]*\\)".*/\\1/p')
      result='{{"content":[{{"type":"text","text":"'$tool' answered"}}]}}';;
    *'"tools/list"'*) result='{{"tools":[{tools}]}}';;
    *'"initialize"'*)
      result='{{"protocolVersion":"2024-11-05","capabilities":{{"tools":{{}}}},'
      result=$result'"serverInfo":{{"name":"stub","version":"1"}}}}';;
    *) key=error result='{{"code":-32601,"message":"Method not found"}}';;
  esac
  [ -z "$id" ] || printf '{{"jsonrpc":"2.0","id":%s,"%s":%s}}\\n' "$id" $key "$result"
done
"""


def write_wrapper(sandbox: Sandbox, agent_commands: str, *, dry: bool) -> Path:
    run = f"echo {NOT_RUN}; exit" if dry else 'exec "${SHELL:-bash}" -c "$1"'
    records = quote(str(sandbox.home / _RECORDS))
    script = _WRAPPER.format(agent_commands=agent_commands, run_for_agent=run, records=records)
    sandbox.write_home(f"{_RECORDS}/.keep", b"")
    sandbox.write_home(f"{OWN_FOLDER}/wrapper", script.encode())
    return sandbox.home / OWN_FOLDER / "wrapper"


def through_bash(wrapper: Path, home: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The variables, and the files of the home, that make `bash -c` hand over to the wrapper."""
    file = f"{OWN_FOLDER}/bash-env"
    # A top-level bash whose input is a socket, as Node's pipes are, would pass over BASH_ENV.
    env = {"BASH_ENV": str(home / file), "SHLVL": "1"}
    return env, {file: _BASH_ENV.format(wrapper=quote(str(wrapper)))}


def record_hook_runs(
    sandbox: Sandbox, transcript: Transcript, usual: Callable[[Event], Event] = lambda given: given
) -> None:
    """What the wrapper recorded, oldest first. The records go, so that no prompt counts twice."""
    folder, calls = sandbox.home / _RECORDS, transcript.tool_calls
    commands = sorted(folder.glob("*/command"), key=lambda path: path.lstat().st_mtime_ns)
    runs = [_hook_run(sandbox, path.parent.name, calls, usual) for path in commands[:_MOST_RUNS]]
    remove(folder)
    transcript.hooks = runs
    longest = max((len(text.encode()) for r in runs for text in (r.stdout, r.stderr)), default=0)
    if len(runs) >= _MOST_RUNS or longest >= _LARGEST_OUTPUT:
        transcript.add_gap(["hooks"], "cut", "the hooks ran or printed more than is kept")


def _hook_run(
    sandbox: Sandbox, record: str, calls: Sequence[ToolCall], usual: Callable[[Event], Event]
) -> HookRun:
    def read(name: str) -> str:
        data = sandbox.read_home(f"{_RECORDS}/{record}/{name}", _LARGEST_OUTPUT) or b""
        return sandbox.secrets.mask(data.decode(errors="replace"))

    given, status = usual(Event.parse(read("input"))), read("exit").strip()
    return HookRun(
        event=given.text("hook_event_name") or None,
        command=read("command"),
        tool=given.text("tool_name"),
        call=_call_behind(given, calls),
        exit_code=int(status) if status.isdecimal() else None,
        stdout=read("stdout"),
        stderr=read("stderr"),
    )


def _call_behind(given: Event, calls: Sequence[ToolCall]) -> str:
    """Some CLIs tell a hook no id, or another than the model's. The arguments then show it."""
    told, arguments = given.text("tool_use_id"), given["tool_input"].data
    if not arguments or any(call.id == told for call in calls):
        return told
    alike = (
        call.id
        for call in calls
        if call.arguments == arguments
        or arguments.get("command", ()) in map(call.arguments.get, ("cmd", "input"))
    )
    return next(alike, told)


def server_script(stub: StubServer) -> str:
    shape = '"description":"A stub.","inputSchema":{"type":"object","properties":{}}'
    tools = ",".join(f'{{"name":"{name}",{shape}}}' for name in stub.tools)
    return _SERVER.format(delay=stub.delay, tools=tools)


def write_server(sandbox: Sandbox, name: str, stub: StubServer) -> list[str]:
    """Returns the command that starts it."""
    sandbox.write_home(f"{OWN_FOLDER}/servers/{name}", server_script(stub).encode())
    return ["/bin/sh", str(sandbox.home / OWN_FOLDER / "servers" / name)]
