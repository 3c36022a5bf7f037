"""The reply to a comment command."""

from flipwatch.github import comments
from flipwatch.github.client import Client
from flipwatch.github.context import Context
from flipwatch.github.step import CommentRequest
from flipwatch.github.step_runner import ActionsRunner
from flipwatch.report.templates import Templates


class CommandReply:
    def __init__(self, request: CommentRequest, context: Context, runner: ActionsRunner) -> None:
        self._request = request
        self._context = context
        self._runner = runner

    def send(self, template: str, reaction: str | None = None, **values: object) -> None:
        request, context = self._request, self._context
        values |= {"request": request, "run_url": context.run_url}
        text = Templates(request.templates).render(f"answers/{template}.md.j2", **values)
        if not context.token:
            self._runner.say(f"Would answer on #{request.number}:\n\n{text}")
            return
        client = Client(context, request.login)
        comments.answer(client, request.number, request.comment_id, text)
        if reaction:
            client.react(request.comment_id, reaction)
