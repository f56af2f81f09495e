"""Keeps known secrets out of everything that is stored, shown or sent to a judge."""

import json
import re
from collections.abc import Collection, Iterable
from urllib.parse import quote, quote_plus

from bridge.models import Json

MASK = "[secret]"
SHORTEST_SECRET = 6
"""A shorter value occurs in ordinary text, where masking it would garble answers and give it away."""
_SECRET_WORD = re.compile(
    r"(?:^|_)(?:\w*(?:secret|password|passwd|token|apikey)|key|auth|authorization|pass|pwd|cookie|sig|signature)(?:_|$)"
)


def is_secret_name(name: str) -> bool:
    """Whether a variable, header or field of this name is likely to hold a secret."""
    return bool(_SECRET_WORD.search(re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()))


def spellings(secrets: Iterable[str]) -> tuple[str, ...]:
    """Each secret as it is, in a URL and in JSON; the longest first, so that no part of one is left over."""
    found = {
        spelling
        for secret in secrets
        if len(secret) >= SHORTEST_SECRET
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1])
    }
    return tuple(sorted(found, key=lambda spelling: (-len(spelling), spelling)))


def mask(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text


def mask_data(value: Json, secrets: Collection[str]) -> Json:
    """A copy of JSON data with every text value masked."""
    if isinstance(value, str):
        return mask(value, secrets)
    if isinstance(value, dict):
        return {key: mask_data(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_data(item, secrets) for item in value]
    return value
