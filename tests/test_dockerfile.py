"""No image is built. The Dockerfile's own commands run in a clean virtual environment, on the files that it copies."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from testbed.n8n import process, wait_for
from testbed.slack import SlackStandIn
from testbed.toml import write_config

ROOT = Path(__file__).parent.parent


def instructions(verb):
    return re.findall(rf"^{verb} (.*)", (ROOT / "Dockerfile").read_text().replace("\\\n", ""), re.MULTILINE)


@pytest.mark.slow
def test_the_install_start_and_health_commands_work(tmp_path, serve):
    source, data, venv = tmp_path / "src", tmp_path / "data", tmp_path / "venv"
    source.mkdir()
    for *names, target in map(str.split, instructions("COPY")):
        for name in names:
            assert f"!{name}" in (ROOT / ".dockerignore").read_text().split()
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / target)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["PATH"] = f"{venv / 'bin'}:{os.defpath}"
    (install,) = [command for command in instructions("RUN") if command.startswith("pip ")]
    subprocess.run(install, shell=True, cwd=source, env=env, check=True, capture_output=True)
    shutil.rmtree(source)

    webhook, slack = serve(lambda request: {"output": "hello"}), serve(SlackStandIn())
    data.mkdir()
    (data / "cases.csv").write_text("input,expected\nhello,hello\n")
    due = {"at": "00:00", "timezone": "UTC" if datetime.now(UTC).hour < 20 else "Asia/Tokyo"}
    write_config(
        data / "bridge.toml", {"schedule": due, "suites": {"a": {"cases": "cases.csv", "webhook": webhook.url}}}
    )
    start = [word for verb in ("ENTRYPOINT", "CMD") for word in json.loads(instructions(verb)[0])]
    health = json.loads(instructions("HEALTHCHECK")[0].partition("CMD ")[2])

    def is_healthy():
        return subprocess.run(health, cwd=data, env=env, capture_output=True).returncode == 0

    with process(start, env | {"SLACK_WEBHOOK_URL": slack.webhook_url}, tmp_path / "log", cwd=data) as daemon:
        assert wait_for(lambda: slack.first_lines, "the run") == ["1/1 green"]
        wait_for(is_healthy, "the health check")
        daemon.terminate()
        assert daemon.wait(60) == 0
    assert not is_healthy()
    (volume,) = instructions("VOLUME")
    written = {path.name for path in data.iterdir()} - {"cases.csv", "bridge.toml"}
    assert {f"{instructions('WORKDIR')[-1]}/{name}" for name in written} == {volume}
