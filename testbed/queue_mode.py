"""n8n 2.x in queue mode on loopback: a main, two workers, Redis and PostgreSQL."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from testbed.install import SetupError, conda_package, install
from testbed.n8n import Instance, n8n_process, process, running, wait_for
from testbed.server import free_port


def _program(name: str, package: str) -> str:
    """Debian's, or else conda-forge's."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    if found := shutil.which(name, path=os.pathsep.join([*debian, os.environ["PATH"]])):
        return found
    if folder := conda_package(package, package):
        return str(folder / name)
    raise SetupError(f"Queue mode needs {name}. Install {package}, or put micromamba on PATH.")


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def _postgres(folder: Path) -> Iterator[int]:
    port, data = free_port(), folder / "postgres"
    data.mkdir()
    owner: dict[str, Any] = {"cwd": data}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root
        folder.chmod(0o755)
        shutil.chown(data, "nobody")
        owner["user"] = "nobody"
    initdb = _program("initdb", "postgresql")
    subprocess.run(
        [initdb, "-U", "n8n", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync", "."], check=True, **owner
    )
    server = [str(Path(initdb).with_name("postgres")), "-D", ".", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
    log = folder / "postgres.log"
    with process(server, dict(os.environ), log, **owner):
        wait_for(lambda: "ready to accept connections" in log.read_text(), "PostgreSQL to start")
        yield port


@contextmanager
def running_in_queue_mode() -> Iterator[Instance]:
    with ExitStack() as stack:
        folder, redis_port = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="n8n-queue-"))), free_port()
        redis = [
            _program("redis-server", "redis-server"),
            "--bind",
            "127.0.0.1",
            "--port",
            str(redis_port),
            "--save",
            "",
        ]
        stack.enter_context(process(redis, dict(os.environ), folder / "redis.log", cwd=folder))
        wait_for(lambda: _listens(redis_port), "Redis to start")
        env = {
            "EXECUTIONS_MODE": "queue",
            "OFFLOAD_MANUAL_EXECUTIONS_TO_WORKERS": "true",
            "QUEUE_BULL_REDIS_HOST": "127.0.0.1",
            "QUEUE_BULL_REDIS_PORT": str(redis_port),
            "DB_TYPE": "postgresdb",
            "DB_POSTGRESDB_HOST": "127.0.0.1",
            "DB_POSTGRESDB_PORT": str(stack.enter_context(_postgres(folder))),
            "DB_POSTGRESDB_DATABASE": "postgres",
            "DB_POSTGRESDB_USER": "n8n",
            "N8N_ENCRYPTION_KEY": "shared-by-main-and-workers",
        }
        main = stack.enter_context(running(2, **env))
        for _ in range(2):
            stack.enter_context(n8n_process(install(2), "worker", folder, env))
        yield main
