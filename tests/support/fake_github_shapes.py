"""GitHub's replies in full, and the check that holds them to its OpenAPI description."""

import functools
import json
import pickle

from openapi_schema_validator import OAS30Validator

from tests.support.project import REPOSITORY

DESCRIPTION = REPOSITORY / ".tools/node/node_modules/@octokit/openapi/generated/api.github.com.json"
PLACEHOLDERS = {"string": "x", "integer": 1, "number": 1, "boolean": False, "array": []}
FORMATS = {"date-time": "2026-01-01T00:00:00Z", "uri": "https://example.invalid/"}


@functools.cache
def _description():
    assert DESCRIPTION.exists(), f"{DESCRIPTION} is missing: `make test` installs it"
    return json.loads(DESCRIPTION.read_bytes())


def _resolve(node):
    while "$ref" in node:
        *_, section, name = node["$ref"].split("/")
        node = _description()["components"][section][name]
    return node


def _operation(method, route):
    return _description()["paths"][route][method.lower()]


def _json_schema(holder):
    return _resolve(holder).get("content", {}).get("application/json", {}).get("schema")


def _validate(schema, data):
    OAS30Validator({**schema, "components": _description()["components"]}).validate(data)


def check_request(method, route, request):
    """Fails for a parameter or a field that GitHub does not document."""
    operation = _operation(method, route)
    known = {_resolve(each)["name"]: _resolve(each) for each in operation.get("parameters", [])}
    for name, value in request.query.items():
        if name != "limit":  # Gitea's name for `per_page`.
            assert value in known[name]["schema"].get("enum", [value])
    if request.body:
        schema = _json_schema(operation["requestBody"])
        _validate(schema, request.json)
        assert set(request.json) <= set(schema.get("properties", request.json))


def full_reply(method, route, status, data):
    """`data` with the required fields that the bot does not read filled in, validated."""
    responses = _operation(method, route)["responses"]
    if status < 400:
        assert str(status) in responses, f"{method} {route} never answers {status}"
    schema = _json_schema(responses.get(str(status), {}))
    if schema is None:
        return data
    if "items" in schema:
        return [_checked(json.dumps(schema["items"]), pickle.dumps(each)) for each in data]
    return _checked(json.dumps(schema), pickle.dumps(data))


@functools.cache
def _checked(schema, data):
    """Cached, since validating is slow and the same issue is served again and again."""
    schema = json.loads(schema)
    full = _fill(schema, pickle.loads(data))
    _validate(schema, full)
    return full


def _fill(schema, data):
    schema = _resolve(schema)
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return _fill(next(each for each in choices if "properties" in _resolve(each)), data)
    for part in schema.get("allOf", []):
        data = _fill(part, data)
    if isinstance(data, list):
        return [_fill(schema.get("items", {}), each) for each in data]
    if not isinstance(data, dict):
        return data
    properties = schema.get("properties", {})
    # Some fields are required but not described.
    described = {name: {"nullable": True} for name in schema.get("required", [])} | properties
    missing = {name: _placeholder(described[name]) for name in schema.get("required", [])}
    given = {name: _fill(properties[name], data[name]) for name in properties.keys() & data.keys()}
    return missing | data | given


def _placeholder(schema):
    schema = _resolve(schema)
    # The validator holds null against `enum` and `allOf` even where the field is nullable.
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("nullable") and "allOf" not in schema:
        return None
    if schema.get("type", "object") == "object":
        return _fill(schema, {})
    return FORMATS.get(schema.get("format"), PLACEHOLDERS[schema["type"]])
