"""How times, amounts and lists of cases are written, in causes and in every report."""

from collections.abc import Sequence
from datetime import datetime

from bridge.text import clip, listed


def moment(when: datetime) -> str:
    """In this machine's time zone, which it names."""
    return f"{day(when)} {when.astimezone():%H:%M %Z}"


def day(when: datetime) -> str:
    local = when.astimezone()
    return f"{local.day} {local:%b %Y}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def dollars(amount: float) -> str:
    """To the cent, or to two significant digits below ten cents."""
    if amount >= 0.1 or amount <= 0:
        return f"${amount:,.2f}"
    return f"${amount:.{1 - int(f'{amount:.1e}'.partition('e')[2])}f}"


def numbered(ids: Sequence[str], most: int = 10) -> str:
    """`#7, #12, #15`."""
    return listed([f"#{clip(case_id, 30)}" for case_id in ids], most)


def sentence(text: str, length: int = 300) -> str:
    """One line that ends as a sentence does."""
    line = clip(text, length)
    return line if not line or line.endswith((".", "!", "?", "…")) else f"{line}."
