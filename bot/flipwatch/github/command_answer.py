"""The reply to a comment command."""

from flipwatch.github import comments
from flipwatch.github.client import Client
from flipwatch.github.context import Context
from flipwatch.github.step import Request
from flipwatch.github.step_runner import Runner
from flipwatch.report.templates import Templates


def render_answer(name: str, **values: object) -> str:
    return Templates().render(f"answers/{name}.md.j2", **values)


def answer(context: Context, request: Request, text: str, runner: Runner) -> None:
    if context.token:
        comments.answer(Client(context, request.login), request.number, request.comment_id, text)
    else:
        runner.say(f"Would answer on #{request.number}:\n\n{text}")
