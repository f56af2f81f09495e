"""Users' regular expressions, with limits on their size and time."""

import math
import re
from functools import lru_cache
from typing import TYPE_CHECKING

from bridge.errors import UsageError
from bridge.scoring.outcome import quoted

if TYPE_CHECKING:
    import regex

MAX_LENGTH = 5_000
MAX_REPEATS = 100_000
MAX_SECONDS = 1.0
_COUNT = re.compile(r"(\)\s*)?\{\s*(\d+)")


@lru_cache(maxsize=512)
def compiled(pattern: str, ascii_only: bool = False) -> "regex.Pattern[str]":
    """Raises UsageError for a pattern that is wrong or too large."""
    import regex

    if len(pattern) > MAX_LENGTH or _unrolled_size(pattern) > MAX_REPEATS:
        raise UsageError(
            f"The regex {quoted(pattern)} is too large: keep it within {MAX_LENGTH:,} characters "
            f"and {MAX_REPEATS:,} counted repeats."
        )
    try:
        return regex.compile(pattern, regex.ASCII if ascii_only else 0)
    except (regex.error, RecursionError, ValueError, KeyError) as error:
        raise UsageError(
            f"The regex {quoted(pattern)} can't be read: {error}. Put \\ before a sign that is meant literally."
        ) from None


def matches(pattern: str, text: str, *, ascii_only: bool = False) -> bool:
    """Whether the pattern occurs anywhere. Raises UsageError when it is wrong or too slow."""
    try:
        return compiled(pattern, ascii_only).search(text, timeout=MAX_SECONDS) is not None
    except (TimeoutError, MemoryError):
        raise UsageError(
            f"The regex {quoted(pattern)} was stopped at its limit of {MAX_SECONDS:g} s. "
            "Simplify it: a repeat inside a repeat, such as (a+)+, is the usual cause."
        ) from None


def _unrolled_size(pattern: str) -> int:
    """An upper bound. Compiling writes each `{n}` out in memory, and a repeated group multiplies what it holds."""
    counts = [(bool(group), int(count[:12]) or 1) for group, count in _COUNT.findall(pattern)]
    single = sum(count for on_group, count in counts if not on_group)
    return max(single, 1) * math.prod(count for on_group, count in counts if on_group)
