"""All that is known of Wren, a CLI that asks for its prompt and for leave to run a command."""

import json

from flipwatch import Adapter, Launch, Layout, Package, StreamReader
from flipwatch.agents.adapter import UsualTools


class Reader(StreamReader):
    tools = {"shell": ("sh",)}

    def read(self, event):
        if event.text("type") == "ran":
            self.add_call(self.new_turn(), "1", "sh", event)
            self.add_result("1", "", failed=False)
        elif event.text("type") == "said":
            self.new_turn(text=event.text("text"))
            self.concluded = True
        return event.text("type") in ("ready", "may-i", "ran", "said")


def drive(job, process, reader):
    answers = {"ready": job.prompt, "may-i": "no" if job.options.deny_tools else "yes"}
    for line in process.output():
        if answer := answers.get(json.loads(line)["type"]):
            process.send(f"{answer}\n".encode())


ADAPTER = Adapter(
    title="Wren",
    package=Package("wren", command="wren"),
    launch=lambda job: Launch([job.v1_url], drive=drive),
    reader=Reader,
    key_variables=("WREN_KEY",),
    layout=Layout(("WREN.md",), (".wren/skills",)),
    login_hint="run `wren hello`",
    usual_tools=UsualTools("openai-chat", {"sh": ("command",), "task": ("prompt",)}, "kind", "any"),
    is_housekeeping=lambda headers, _: "x-wren-warm-up" in headers,
    litter=("/tmp/wren-",),
)
