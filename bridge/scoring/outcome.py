"""The three ways in which a check ends, and the quoting that its reason uses."""

from collections.abc import Iterable

from bridge.models import Check
from bridge.text import clip

QUOTE_LENGTH = 120


def checked(name: str, fault: str | None, *, decisive: bool = False) -> Check:
    """A pass when there is no fault, and otherwise a failure with the fault as its reason."""
    return Check(name=name, passed=not fault, reason=fault or "", decisive=decisive and bool(fault))


def unchecked(name: str, reason: str) -> Check:
    return Check(name=name, passed=False, error=True, reason=reason)


def quoted(text: str) -> str:
    return f'"{clip(text, QUOTE_LENGTH)}"'


def listed(texts: Iterable[str], most: int = 8) -> str:
    distinct = list(dict.fromkeys(texts))
    more = f" and {len(distinct) - most} more" if len(distinct) > most else ""
    return ", ".join(map(quoted, distinct[:most])) + more
