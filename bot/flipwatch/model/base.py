"""What every file format is built on."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic_core import PydanticUndefined

# Not `list` and `dict` themselves: pydantic reads a factory's signature, and theirs are slow.
_EMPTY: dict[type, Callable[[], Any]] = {list: lambda: [], dict: lambda: {}}  # noqa: PIE807


class _Model(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **keys: Any) -> None:
        # Pydantic would deep-copy each `[]` and `{}` for each instance, which shows at scale.
        for field in cls.model_fields.values():
            if (empty := _EMPTY.get(type(field.default))) and not field.default:
                field.default, field.default_factory = PydanticUndefined, empty


class Spec(_Model):
    """Something that a person writes. An unknown key is a typo, so it is refused."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )

    @classmethod
    @cache
    def unset(cls) -> Self:
        """With no key written. It is frozen, so thousands of cases can share it."""
        return cls()


class Record(_Model):
    """Something that flipwatch writes. Unknown keys may come from a later release."""

    model_config = ConfigDict(extra="ignore", defer_build=True)

    def shrink(self) -> None:
        """For one of thousands. Its own set of the fields that were given is a third of it.

        All then count as given, as they do once it is read from its file.
        """
        object.__setattr__(self, "__pydantic_fields_set__", _field_names(type(self)))


@cache
def _field_names(model: type[BaseModel]) -> set[str]:
    return set(model.model_fields)


class TypedText(str):
    """An unquoted YAML scalar such as `no` or `1.10`: the text as typed, and YAML's reading."""

    value: object

    def __new__(cls, text: str, value: object = None) -> Self:
        scalar = super().__new__(cls, text)
        scalar.value = value
        return scalar


def as_data(value: Any) -> Any:
    """Give unquoted scalars their YAML meaning, for fields that take any JSON value."""
    if isinstance(value, TypedText):
        return value.value
    if isinstance(value, dict):
        return {str(key): as_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_data(item) for item in value]
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


JsonData = Annotated[Any, BeforeValidator(as_data)]
# People write `tags: smoke` as often as `tags: [smoke]`.
TextList = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]


def as_entry(value: Any) -> Any:
    """A grader that needs no options may be written as its bare name."""
    return {str(value): None} if isinstance(value, str) else value


# `{name: options}`. flipwatch.graders gives it meaning, and the suite loader checks it there.
GraderEntry = Annotated[dict[str, Any], BeforeValidator(as_entry)]
