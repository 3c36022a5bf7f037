"""JSON Schema validation that fetches nothing and whose patterns have a time limit."""

from collections.abc import Iterator
from typing import Any

from flipwatch.graders.patterns import search
from flipwatch.graders.wording import one_line


def valid_schema(schema: Any) -> Any:
    from jsonschema import Draft202012Validator, SchemaError, validators

    if not isinstance(schema, dict):
        raise ValueError("a schema is a mapping; for a file, use `schema_file`")
    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"bad schema at {error.json_path}: {one_line(error.message)}") from None
    for reference in _schema_references(schema):
        if not reference.startswith("#"):
            raise ValueError(f"bad schema: `$ref` must point inside it, not to `{reference}`")
    return schema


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
