"""Lay a variant, or a CLI's overrides, over a case."""

from typing import Any, TypeVar

from pydantic import BaseModel

from flipwatch.model.case import Overlay

Model = TypeVar("Model", bound=BaseModel)


def overlay(case: Model, over: Overlay | Model) -> Model:
    """Only keys that were written count. Mappings are merged; anything else is replaced."""
    names = over.model_fields_set & type(case).model_fields.keys()
    merged = {name: _merge(getattr(case, name), getattr(over, name)) for name in names}
    return case.model_copy(update=merged)


def _merge(below: Any, above: Any) -> Any:
    if isinstance(below, BaseModel) and type(below) is type(above):
        return overlay(below, above)
    if isinstance(below, dict) and isinstance(above, dict):
        return below | {key: _merge(below.get(key), value) for key, value in above.items()}
    return above
