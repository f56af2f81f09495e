"""JSON Schema checks that fetch nothing and keep to the regex time limit. Import this only when a schema is used."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from bridge.data import leaves, parse_json
from bridge.errors import UsageError
from bridge.models import Json
from bridge.scoring.outcome import quoted
from bridge.scoring.patterns import matches
from bridge.text import clip


def load_schema(source: Path | dict[str, Json]) -> Json:
    """A suite's schema, from its table or its file. Raises UsageError when it can't be used."""
    place = str(source) if isinstance(source, Path) else "the config"
    try:
        schema = parse_json(source.read_bytes()) if isinstance(source, Path) else source
        check_schema(schema)
    except OSError as error:
        raise UsageError(f"The json_schema file {place} can't be read: {error.strerror}.") from None
    except (ValueError, TypeError) as error:
        raise UsageError(f"The json_schema in {place} is not JSON: {error}.") from None
    except UsageError as error:
        raise UsageError(f"{error} Change json_schema in {place}.") from None
    return schema


def check_schema(schema: Json) -> None:
    _validator(json.dumps(schema))


def violation(schema: Json, value: Json) -> str | None:
    """How a value breaks a schema, if it does. Raises UsageError when the schema can't decide."""
    try:
        error = best_match(_validator(json.dumps(schema)).iter_errors(value))
    except Unresolvable as missing:
        raise UsageError(f"The schema's $ref {quoted(missing.ref)} points at nothing in the schema.") from None
    except RecursionError:
        raise UsageError("The schema's $ref leads in a circle.") from None
    if error is None:
        return None
    place = f" at {quoted('.'.join(map(str, error.absolute_path)))}" if error.absolute_path else ""
    return f"The answer does not fit the schema{place}: {clip(error.message, 200)}."


@lru_cache(maxsize=256)
def _validator(text: str) -> Any:
    schema = json.loads(text)
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        raise UsageError('The schema must be a JSON object, such as {"required": ["category"]}.')
    for path, target in leaves(schema):
        if path[-1] == "$ref" and isinstance(target, str) and not target.startswith("#"):
            raise UsageError(
                f"The schema's $ref {quoted(target)} points outside it, and nothing is fetched. "
                'Copy that part under "$defs".'
            )
    draft = validators.validator_for(schema, default=Draft202012Validator)
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        raise UsageError(f"The schema is not valid at {error.json_path}: {clip(error.message, 200)}.") from None
    except RecursionError:
        raise UsageError("The schema is nested too deeply.") from None
    timed = validators.extend(draft, _TIMED_KEYWORDS)  # type: ignore[no-untyped-call]
    schema.pop("$schema", None)  # or a $ref to the root would bring back the keywords that have no time limit
    return timed(schema, registry=Registry(), format_checker=draft.FORMAT_CHECKER)


def _pattern(validator: Any, pattern: str, value: Json, schema: Json) -> Iterator[ValidationError]:
    if isinstance(value, str) and not matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Json, value: Json, schema: Json) -> Iterator[ValidationError]:
    for key in value if isinstance(value, dict) else ():
        for pattern, part in patterns.items():
            if matches(pattern, key):
                yield from validator.descend(value[key], part, path=key)


def _additional_properties(validator: Any, allowed: Json, value: Json, schema: Json) -> Iterator[ValidationError]:
    patterns = schema.get("patternProperties", {})
    for key in value if isinstance(value, dict) else ():
        if key in schema.get("properties", {}) or any(matches(pattern, key) for pattern in patterns):
            continue
        if allowed is False:
            yield ValidationError(f"the field {key!r} is not allowed")
        else:
            yield from validator.descend(value[key], allowed, path=key)


_TIMED_KEYWORDS = {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
}
