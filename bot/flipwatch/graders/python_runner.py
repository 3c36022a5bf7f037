"""The program that calls a user's grader inside the sandbox: a request in, a finding out."""

import inspect
import json
import linecache
import os
import sys
from types import ModuleType
from typing import Any


def _load(request: dict[str, Any]) -> Any:
    file, source = request["file"], request["source"]
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    module = sys.modules["grader"] = ModuleType("grader")
    exec(compile(source, file, "exec"), module.__dict__)
    if not hasattr(module, request["name"]):
        sys.exit(f"{file} has no function `{request['name']}`")
    return getattr(module, request["name"])


def _call(request: dict[str, Any]) -> tuple[bool, str]:
    from flipwatch.model.trial import Evidence

    function, arguments = _load(request), request["args"]
    if "stream" in inspect.signature(function).parameters:
        if request["stream"] is None:
            sys.exit("the agent's raw output was not kept")
        arguments["stream"] = request["stream"]
    evidence = Evidence.model_validate(request["evidence"])
    try:
        result = function(evidence, **arguments)
    except AssertionError as failure:
        return False, str(failure)[:2000] or "an assertion failed"
    match result:
        case bool():
            return result, f"returned {result}"
        case (bool(holds), str(reason)):
            return holds, reason[:2000]
    sys.exit(f"it returned {result!r:.80}; expected a bool, or a bool and a reason")


def main() -> None:
    sys.path.append(sys.argv[1])
    request = json.load(sys.stdin.buffer)
    # Whatever the function prints goes to stderr, so that stdout holds the finding alone.
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        json.dump(_call(request), answer)


if __name__ == "__main__":
    main()
