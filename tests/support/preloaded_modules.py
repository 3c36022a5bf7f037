"""What the process behind `run_forked` does once, for all the commands that it forks."""

import gc
from importlib import import_module
from pkgutil import walk_packages

import flipwatch
from flipwatch.model.base import Record, Spec


def _build_validators(model):
    for each in model.__subclasses__():
        each.model_rebuild(raise_errors=False)
        _build_validators(each)


for module in walk_packages(flipwatch.__path__, "flipwatch."):
    if not module.name.endswith("__main__"):
        import_module(module.name)
_build_validators(Record)
_build_validators(Spec)
gc.freeze()
