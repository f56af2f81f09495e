"""promptfoo's checks, with promptfoo's meaning: the answer is compared as it is, with nothing normalised."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from bridge.data import as_text, parse_json
from bridge.errors import UsageError
from bridge.models import Assertion, Check, Json, Observation
from bridge.scoring.outcome import checked, listed, quoted, unchecked
from bridge.scoring.patterns import compiled, matches

JUDGED = "llm-rubric"
MAX_JSON_STARTS = 1_000
_CONTAINS = {f"{case}contains{how}" for case in ("", "i") for how in ("", "-all", "-any")}
_JSON = {"is-json", "contains-json"}
_KNOWN = {"equals", "starts-with", "regex", "latency", JUDGED, *_CONTAINS, *_JSON}


def validate(assertion: Assertion) -> None:
    """Raises UsageError for an assertion that could never be checked."""
    kind, value = assertion.type, assertion.value
    if kind not in _KNOWN:
        raise UsageError(f"promptfoo's {quoted(kind)} check is not supported. Use another check for this row.")
    if kind == "latency":
        if assertion.threshold is None:
            raise UsageError("latency needs a limit in milliseconds, such as latency(2000).")
    elif kind in _JSON:
        if value is not None:
            from bridge.scoring.schema import check_schema

            check_schema(value)
    elif value is None or (kind != "equals" and not (_phrases(assertion) and all(_phrases(assertion)))):
        raise UsageError(f"{kind} needs a value, as in {kind}: some text.")
    elif kind == "regex":
        compiled(as_text(value), True)


def assertion_check(assertion: Assertion, seen: Observation) -> Check:
    name = f"not-{assertion.type}" if assertion.negated else assertion.type
    try:
        validate(assertion)
        true, claim = _evaluate(assertion, seen)
    except UsageError as error:
        return unchecked(name, str(error))
    fault = f"The answer should {'not ' * assertion.negated}{claim}." if true == assertion.negated else None
    forbids_phrase = assertion.negated and assertion.type in _CONTAINS and not assertion.type.endswith("-all")
    return checked(name, fault, decisive=forbids_phrase)


def _evaluate(assertion: Assertion, seen: Observation) -> tuple[bool, str]:
    """Whether the assertion is true before any `not-`, and what it claims."""
    answer, value, text = seen.answer, assertion.value, as_text(assertion.value)
    match assertion.type:
        case "equals":
            same = value in _whole_json(answer) if isinstance(value, dict | list) else answer == text
            return same, f"be exactly {quoted(text)}"
        case "starts-with":
            return answer.startswith(text), f"start with {quoted(text)}"
        case "regex":
            return matches(text, answer, ascii_only=True), f"match the regex {quoted(text)}"
        case "latency":
            taken, limit = seen.seconds * 1000, assertion.threshold or 0
            return taken <= limit, f"come within {limit:,.0f} ms, and took {taken:,.0f} ms"
        case "is-json":
            return _fits(value, _whole_json(answer)), f"be JSON{' that fits the schema' * (value is not None)}"
        case "contains-json":
            return _fits(value, _objects_in(answer)), f"contain JSON{' that fits the schema' * (value is not None)}"
    return _contains(assertion, answer)


def _phrases(assertion: Assertion) -> list[str]:
    return [as_text(item) for item in (assertion.value if isinstance(assertion.value, list) else [assertion.value])]


def _contains(assertion: Assertion, answer: str) -> tuple[bool, str]:
    fold = str.lower if assertion.type.startswith("i") else str
    phrases, text = _phrases(assertion), fold(answer)
    missing = [phrase for phrase in phrases if fold(phrase) not in text]
    if assertion.type.endswith("-any"):
        return len(missing) < len(phrases), f"contain any of {listed(phrases)}"
    return not missing, f"contain {listed(missing or phrases)}"


def _fits(schema: Json, values: Iterator[Json]) -> bool:
    if schema is None:
        return any(True for _ in values)
    from bridge.scoring.schema import violation

    return any(violation(schema, value) is None for value in values)


def _whole_json(text: str) -> Iterator[Json]:
    try:
        yield parse_json(text)
    except ValueError:
        return


def _objects_in(text: str) -> Iterator[Json]:
    """The outermost JSON objects in a text."""
    decoder, end = json.JSONDecoder(), 0
    starts = (found.start() for found in re.finditer(r'\{\s*["}]', text) if found.start() >= end)
    for start in islice(starts, MAX_JSON_STARTS):
        try:
            end = decoder.raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            continue
        yield from _whole_json(text[start:end])
    if next(starts, None) is not None:
        raise UsageError(f"The answer starts more than {MAX_JSON_STARTS:,} JSON objects, too many for contains-json.")
