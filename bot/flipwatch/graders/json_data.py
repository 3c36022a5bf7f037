"""Graders of JSON, in a file or in the agent's final text."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from flipwatch.graders.base import (
    Finding,
    Found,
    Grader,
    Scene,
    Setting,
    Unproven,
    cannot_tell,
    doubted,
)
from flipwatch.graders.expectations import as_text, same_value, shown, value_at
from flipwatch.graders.files import gaps_in_files, no_such_file
from flipwatch.graders.patterns import (
    OneFile,
    Pattern,
    Text,
    one_line,
    quoted,
    search,
    valid_pattern,
)
from flipwatch.model.base import JsonData, Spec
from flipwatch.model.errors import NotJudged, suggestion
from flipwatch.model.transcript import Gap
from flipwatch.util.text import to_text

_NAMED_SCHEMAS = {"properties", "patternProperties", "$defs", "definitions"}
_NAMED_SCHEMAS |= {"dependentSchemas", "dependencies"}
_INNER_SCHEMAS = {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "propertyNames"}
_INNER_SCHEMAS |= {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"}
_INNER_SCHEMAS |= {"additionalProperties", "unevaluatedProperties"}
# Those that only describe, or that another keyword reads.
_OTHER_KEYWORDS = """
    $schema $id id $anchor $dynamicAnchor $recursiveAnchor $vocabulary $comment $defs definitions
    title description markdownDescription default example examples deprecated readOnly writeOnly
    contentEncoding contentMediaType contentSchema nullable discriminator version then else
    minContains maxContains exclusiveMinimum exclusiveMaximum
""".split()  # noqa: SIM905


def valid_schema(schema: Any) -> Any:
    from jsonschema import Draft202012Validator, SchemaError, validators

    if not isinstance(schema, dict):
        raise ValueError("a schema is a mapping; for a file, use `schema_file`")
    validator = validators.validator_for(schema, Draft202012Validator)
    # First, since checking the schema compiles its patterns.
    _check_keywords(schema, "$", {*validator.VALIDATORS, *_OTHER_KEYWORDS})
    try:
        validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"bad schema at {error.json_path}: {one_line(error.message)}") from None
    for reference in _schema_references(schema):
        if not reference.startswith("#"):
            raise ValueError(f"bad schema: `$ref` must point inside it, not to `{reference}`")
    return schema


def _check_keywords(node: Any, at: str, known: set[str]) -> None:
    """JSON Schema passes over a keyword that it does not know, and so checks nothing by it."""
    if isinstance(node, list):
        for index, each in enumerate(node):
            _check_keywords(each, f"{at}[{index}]", known)
    for key, value in node.items() if isinstance(node, dict) else ():
        if key not in known and not key.startswith("x-"):
            nearest = suggestion(key, sorted(known))
            raise ValueError(f"bad schema at {at}: unknown keyword `{key}`{nearest}")
        if key in ("then", "else") and "if" not in node:
            raise ValueError(f"bad schema at {at}: `{key}` does nothing without `if`")
        named = value if isinstance(value, dict) and key in _NAMED_SCHEMAS else {}
        patterns = named if key == "patternProperties" else [value] if key == "pattern" else []
        try:
            for pattern in patterns:
                valid_pattern(str(pattern))
        except ValueError as error:
            raise ValueError(f"bad schema at {at}.{key}: {error}") from None
        for name, each in named.items():
            _check_keywords(each, f"{at}.{key}.{name}", known)
        if key in _INNER_SCHEMAS:
            _check_keywords(value, f"{at}.{key}", known)


def _schema_references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(node.get("$ref"), str):
            yield node["$ref"]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _schema_references(child)


def schema_violation(schema: dict[str, Any], document: Any) -> str | None:
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry

    plain = validators.validator_for(schema, Draft202012Validator)
    timed = validators.extend(plain, _timed_keywords(plain))  # type: ignore[no-untyped-call]
    # With `$schema` left in, a `$ref` to the root would go back to the plain validator.
    body = {key: value for key, value in schema.items() if key != "$schema"}
    error = exceptions.best_match(timed(body, registry=Registry()).iter_errors(document))
    return f"at {error.json_path}: {one_line(error.message, 200)}" if error else None


def _timed_keywords(plain: Any) -> dict[str, Any]:
    """The keywords that would run `re` on the agent's text."""
    from jsonschema import ValidationError

    def matches(pattern: str, text: str) -> bool:
        return search(pattern, text, multiline=False) is not None

    def pattern(_: Any, expected: str, instance: Any, schema: Any) -> Iterator[Any]:
        if isinstance(instance, str) and not matches(expected, instance):
            yield ValidationError(f"{instance[:100]!r} does not match {expected!r}")

    def by_pattern(validator: Any, schemas: Any, instance: Any, schema: Any) -> Iterator[Any]:
        for key in instance if isinstance(instance, dict) else ():
            for expected, subschema in schemas.items():
                if matches(expected, key):
                    yield from validator.descend(instance[key], subschema, path=key)

    def additional(validator: Any, rule: Any, instance: Any, schema: Any) -> Iterator[Any]:
        if isinstance(instance, dict):
            patterns = schema.get("patternProperties", ())
            rest = {k: v for k, v in instance.items() if not any(matches(p, k) for p in patterns)}
            named = {"properties": schema.get("properties", {})}
            yield from plain.VALIDATORS["additionalProperties"](validator, rule, rest, named)

    return {"pattern": pattern, "patternProperties": by_pattern, "additionalProperties": additional}


def unfenced(text: str) -> str:
    """The last fenced block of a reply, or all of it where it is plain JSON or has none."""
    pieces = text.split("```")
    if text.lstrip().startswith(("{", "[")) or len(pieces) < 3:
        return text
    return pieces[-2].removeprefix("json")


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


class JsonGrader(Grader):
    path: OneFile | None = None
    """One file. By default the agent's final text, or its last code block."""

    def gaps(self, scene: Scene) -> list[Gap]:
        if self.path:
            return gaps_in_files(scene, [self.path])
        return [gap for gap in scene.transcripts(None)[-1].gaps if gap.part == "output"]

    @property
    def what(self) -> str:
        return f"`{self.path}`" if self.path else "the output"

    def check(self, scene: Scene) -> Finding:
        if self.path is None:
            text = unfenced(scene.evidence.final_text)
        elif (data := scene.read(self.path)) is not None:
            text = to_text(data)
        else:
            return no_such_file(scene, self.path)
        try:
            document = json.loads(text, parse_constant=_no_constant)
        except (ValueError, RecursionError) as error:
            return Unproven(False, f"{self.what} is not JSON ({error}): {quoted(text)}")
        finding = self.check_document(document, scene)
        return Found(*finding) if self.path and not isinstance(finding, Unproven) else finding

    def check_document(self, document: Any, scene: Scene) -> Finding:
        raise NotImplementedError


class ValueTest(Spec):
    at: str = ""
    """The place: `a.b[0]` or `/a/b/0`. `a[*].b` lists the `b` of each item. By default, all."""
    equals: JsonData = None
    """The value that it must have."""
    matches: Pattern | None = None
    """A pattern that must be found in it."""

    def check_value(self, what: str, document: Any) -> Finding:
        finding = self._check_value(what, document, lenient=False)
        if not finding.holds and "*" in self.at:
            in_some = self._check_value(what, document, lenient=True).holds
            return doubted(finding, "the items that have it do fit" if in_some else None)
        return finding

    def _check_value(self, what: str, document: Any, *, lenient: bool) -> Finding:
        try:
            value = value_at(document, self.at, lenient=lenient)
        except LookupError as missing:
            return Finding(False, f"{what} has nothing at `{self.at}`: {missing}")
        found = f"{what} has {shown(value)}" + (f" at `{self.at}`" if self.at else "")
        if "equals" in self.model_fields_set and not same_value(value, self.equals):
            return Finding(False, f"{found}; expected {shown(self.equals)}")
        if self.matches and not search(self.matches, as_text(value)):
            return Finding(False, f"{found}; expected a match of {quoted(self.matches)}")
        return Finding(True, found)


class JsonValue(ValueTest, JsonGrader):
    """A place in a JSON document exists, and perhaps has a given value."""

    key = "json_value"

    @property
    def subject(self) -> str:
        return f"{self.path or ''} {self.at}"

    def check_document(self, document: Any, scene: Scene) -> Finding:
        return self.check_value(self.what, document)


class JsonSchema(JsonGrader):
    """A JSON document fits a JSON Schema."""

    key = "json_schema"
    inline: JsonData = Field(default=None, alias="schema")
    """The schema. A `$ref` must point inside it, and `format` is not checked."""
    schema_file: Text | None = None
    """In place of `schema`: a JSON file of the suite that holds it."""

    @field_validator("inline")
    @classmethod
    def _valid(cls, schema: Any) -> Any:
        return valid_schema(schema)

    @model_validator(mode="after")
    def _one_schema(self) -> Self:
        if (self.inline is None) == (self.schema_file is None):
            raise ValueError("give exactly one of `schema` and `schema_file`")
        return self

    def source_files(self) -> list[str]:
        return [self.schema_file] if self.schema_file else []

    def check_document(self, document: Any, scene: Scene) -> Finding:
        violation = schema_violation(self._schema(scene.source), document)
        if violation:
            return Finding(False, f"{self.what} does not fit the schema {violation}")
        return Finding(True, f"{self.what} fits the schema")

    def fault_in(self, setting: Setting) -> str | None:
        try:
            if setting.source:
                self._schema(setting.source)
        except NotJudged as problem:
            return problem.error.message
        return None

    def _schema(self, source: Callable[[str], Path]) -> Any:
        if not self.schema_file:
            return self.inline
        try:
            return valid_schema(json.loads(source(self.schema_file).read_bytes()))
        except (OSError, ValueError) as error:
            raise cannot_tell(f"{self.schema_file}: {error}") from None
