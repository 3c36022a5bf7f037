"""What the process behind `run_forked` does once, for all the commands that it forks."""

import gc
from importlib import import_module
from pkgutil import walk_packages

from genai_prices.data_snapshot import get_snapshot

import flipwatch
from flipwatch.model.base import Record, Spec
from tests.support.compiled_templates import compile_all, compile_each_once

# A command imports these only once it needs them.
LATE = ("github", "httpx", "jinja2.sandbox", "jsonschema", "regex", "wcmatch.glob")


def _build_validators(model):
    for each in model.__subclasses__():
        each.model_rebuild(raise_errors=False)
        _build_validators(each)


for module in walk_packages(flipwatch.__path__, "flipwatch."):
    if not module.name.endswith("__main__"):
        import_module(module.name)
for name in LATE:
    import_module(name)
get_snapshot()
compile_each_once()
compile_all()
_build_validators(Record)
_build_validators(Spec)
gc.freeze()
