"""The `skills` section of flipwatch.yaml."""

from flipwatch.model.base import Spec


class SkillEntry(Spec):
    path: str
