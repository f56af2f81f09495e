import subprocess

import pytest

from bridge.clients.git import Git
from bridge.errors import UsageError


@pytest.fixture(autouse=True)
def unconfigured_git(monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "none"))
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))


def test_a_folder_outside_git_is_told_what_to_do(tmp_path):
    with pytest.raises(UsageError, match="git init"):
        Git(tmp_path)


def test_commits_from_a_subfolder_with_no_identity_take_only_the_named_paths(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    folder = tmp_path / "tests é"
    folder.mkdir()
    for name in ("a*.json", "ab.json", "b.json"):
        (folder / name).write_text("same")
    git = Git(folder)
    first = git.commit(["a*.json", "b.json"], "First\n\nFingerprint: abc\n")
    assert git.files(first, ".") == ["a*.json", "b.json"]
    assert git.commit(["a*.json"], "Again") is None

    (folder / "b.json").rename(folder / "c.json")
    second = git.commit(["b.json", "c.json"], "Second")
    assert git.files(second, ".") == ["a*.json", "c.json"]
    assert (git.read(first, "b.json"), git.read(second, "b.json")) == (b"same", None)
    assert [commit.trailer("Fingerprint") for commit in git.touching(["b.json"])] == ["", "abc"]
    assert git.resolve("--all") is None
