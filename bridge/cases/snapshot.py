"""The last good copy of a Sheet, for a morning on which Google can't be read."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from bridge.cases.table import Row, Table
from bridge.files import replace_file
from bridge.models import Model
from bridge.settings import Suite


class Snapshot(Model):
    """The cells as they were, not the cases, so that today's config and reader apply to them."""

    version: Literal[1] = 1
    taken: datetime
    source: str
    link: str | None
    rows: dict[int, dict[int, str]]

    def table(self) -> Table:
        return Table(self.source, [Row(number, cells) for number, cells in self.rows.items()], link=self.link)


def _path(suite: Suite) -> Path:
    return suite.state / "snapshots" / f"{hashlib.sha256(suite.cases.encode()).hexdigest()[:16]}.json"


def save_snapshot(suite: Suite, table: Table) -> None:
    rows = {row.number: row.cells for row in table.rows}
    snapshot = Snapshot(taken=datetime.now(UTC), source=table.source, link=table.link, rows=rows)
    replace_file(_path(suite), snapshot.model_dump_json())


def last_snapshot(suite: Suite) -> Snapshot | None:
    try:
        return Snapshot.model_validate_json(_path(suite).read_bytes())
    except (OSError, ValidationError):
        return None
