"""Describes each key in a schema with the docstring under its field.

pydantic can do this too, but it then parses every model's source at each start.
"""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema


class WithDescriptions(GenerateJsonSchema):
    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        document, model = super().model_schema(schema), schema["cls"]
        texts: dict[str, str] = {}
        for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
            texts |= _docstrings(base)
        for name, field in model.model_fields.items():
            if texts.get(name):
                document["properties"][field.alias or name]["description"] = texts[name]
        return document


@cache
def _docstrings(model: type) -> dict[str, str]:
    """Empty for a field that has none."""
    try:
        [definition] = ast.parse(textwrap.dedent(inspect.getsource(model))).body
    except (OSError, TypeError, SyntaxError):  # Someone's own grader may have no source.
        return {}
    assert isinstance(definition, ast.ClassDef)
    texts = {}
    for statement, following in pairwise([*definition.body, None]):
        match statement, following:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                texts[name] = inspect.cleandoc(text)
            case ast.AnnAssign(ast.Name(name)), _:
                texts[name] = ""
    return texts
