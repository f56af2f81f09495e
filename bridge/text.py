"""Wording that messages, checks and reports share."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Literal

DiffPart = tuple[Literal["same", "removed", "added"], str]
DIFF_WORDS = 4000
"""Comparing is quadratic, so past this many pieces between the first and last change, the span is replaced whole."""


def clip(text: str, length: int) -> str:
    """One line of at most `length` characters."""
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(text: str, length: int = 80) -> str:
    return f'"{clip(text, length)}"'


def listed(words: Sequence[str], most: int) -> str:
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def diff_parts(old: str, new: str) -> list[DiffPart]:
    """How `old` becomes `new`, word by word."""
    before, after = re.findall(r"\s+|\S+", old), re.findall(r"\s+|\S+", new)
    head = _shared_start(before, after)
    tail = _shared_start(before[head:][::-1], after[head:][::-1])
    removed, added = before[head : len(before) - tail], after[head : len(after) - tail]
    parts: list[DiffPart] = [("same", "".join(before[:head]))]
    if max(len(removed), len(added)) > DIFF_WORDS:
        parts += [("removed", "".join(removed)), ("added", "".join(added))]
    else:
        for kind, a, b, c, d in SequenceMatcher(str.isspace, removed, added, autojunk=False).get_opcodes():
            if kind == "equal":
                parts.append(("same", "".join(removed[a:b])))
            else:
                parts += [("removed", "".join(removed[a:b])), ("added", "".join(added[c:d]))]
    parts.append(("same", "".join(before[len(before) - tail :])))
    return [part for part in parts if part[1]]


def _shared_start(one: list[str], other: list[str]) -> int:
    return next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def word_diff(old: str, new: str, context: int = 60) -> str:
    """`[-removed-]{+added+}`, with about `context` unchanged characters on each side of a change."""
    shown = []
    for kind, text in diff_parts(old, new):
        if kind == "same":
            shown.append(text if len(text) <= 2 * context + 3 else f"{text[:context]} … {text[-context:]}")
        else:
            shown.append(f"[-{text}-]" if kind == "removed" else f"{{+{text}+}}")
    return "".join(shown)
