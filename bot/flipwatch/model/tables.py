"""The `tables` section of flipwatch.yaml."""

from typing import Literal

from flipwatch.model.base import Spec, TextList


class TableSpec(Spec):
    kind: Literal["matrix", "findings", "results"] = "matrix"
    tags: TextList = []
