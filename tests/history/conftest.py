import pytest

from bridge.history.store import open_history


@pytest.fixture
def history(tmp_path):
    """The history that a command run in `tmp_path` reads."""
    with open_history(tmp_path / ".bridge") as opened:
        yield opened
