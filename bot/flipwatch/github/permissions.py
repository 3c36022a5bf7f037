"""Finds out what the token may do, for `doctor`, without changing anything."""

from collections.abc import Iterator

from flipwatch.github.context import Context
from flipwatch.github.errors import GitHubError
from flipwatch.github.transport import Transport
from flipwatch.model.checkup import Diagnosis

# No call lists a workflow token's permissions. But an empty request to create something is
# refused as invalid where it is allowed, and as forbidden where it is not.
_ROUTES = {"issues": "issues", "pull-requests": "pulls", "contents": "git/refs"}
_INVALID = 422


def check_token(context: Context) -> Iterator[Diagnosis]:
    if not context.token or not context.repository:
        finding = "there is none, so `publish` only prints what it would do"
        fix = "to check one, set GITHUB_TOKEN and GITHUB_REPOSITORY"
        yield Diagnosis(subject="GitHub token", status="warning", finding=finding, fix=fix)
        return
    api, repository = Transport(context), f"/repos/{context.repository}"
    try:
        may_push = (api.get(repository).get("permissions") or {}).get("push")
        refusals = {name: _refusal(api, f"{repository}/{route}") for name, route in _ROUTES.items()}
    except GitHubError as error:
        fix = "check GITHUB_TOKEN, GITHUB_REPOSITORY and GITHUB_API_URL"
        yield Diagnosis(subject="GitHub token", status="problem", finding=str(error), fix=fix)
        return
    for name, status in refusals.items():
        subject = f"GitHub token, {name}"
        # Gitea has no route for making a ref.
        if status == _INVALID or (name == "contents" and status in (404, 405) and may_push):
            yield Diagnosis(subject=subject, status="ok", finding="it may write")
        else:
            fix = f"add `{name}: write` to the job's `permissions`"
            yield Diagnosis(subject=subject, status="problem", finding="it may not write", fix=fix)


def _refusal(api: Transport, path: str) -> int | None:
    try:
        api.write("POST", path, {})
    except GitHubError as error:
        if error.status not in (403, 404, 405, _INVALID):
            raise
        return error.status
    return None
