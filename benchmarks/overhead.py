"""What a run adds to the time that others take: `.venv/bin/python -m benchmarks.overhead`."""

import statistics
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import requests

from benchmarks.measure import GOLDEN_BRIDGE, measure
from testbed import lead_intake
from testbed.judge import JudgeStandIn
from testbed.model import ScriptedModel
from testbed.n8n import running
from testbed.server import Server
from testbed.toml import write_config

T = TypeVar("T")
CONCURRENCY = 4
ROUNDS = 3


def slow_webhook_and_judge(folder: Path, cases: int = 40) -> None:
    def in_a_second(answer: T) -> T:
        time.sleep(1)
        return answer

    (folder / "slow.csv").write_text("input,expected\n" + "".join(f"Order {n}?,It was sent\n" for n in range(cases)))
    with Server(lambda _: in_a_second("On its way")) as webhook, JudgeStandIn(lambda _: in_a_second(1.0)) as judge:
        suite = {"cases": "slow.csv", "webhook": webhook.url, "judge": {"base_url": judge.base_url, "model": "m"}}
        write_config(folder / "bridge.toml", {"suites": {"slow": suite}})
        seconds = measure([*GOLDEN_BRIDGE, "run"], folder, "green").seconds
    ideal = cases / CONCURRENCY + 1
    print(
        f"{cases} cases, a 1 s webhook and a 1 s judge: {seconds:.2f} s, {seconds / ideal:.2f}× the ideal {ideal:g} s"
    )


def reading_records(folder: Path, cases: int = 200) -> None:
    messages = [f"What do {n} seats cost?" for n in range(cases)]
    (folder / "leads.csv").write_text(
        "input,expected,reaches\n" + "".join(f"{m},sales inquiry,Route\n" for m in messages)
    )
    with running(2) as n8n, ScriptedModel(lead_intake.healthy) as model, ThreadPoolExecutor(CONCURRENCY) as pool:
        workflow = lead_intake.workflow(n8n.model_credential(model.url), uuid.uuid4().hex)
        suite = lead_intake.SUITE | {"cases": "leads.csv", "workflow": n8n.publish(workflow)}
        write_config(folder / "bridge.toml", {"n8n": {"url": n8n.url, "api_key": n8n.api_key}, "suites": {"s": suite}})

        def bare() -> float:
            started, url = time.perf_counter(), n8n.webhook_url(workflow)
            list(pool.map(lambda message: requests.post(url, json={"message": message}).raise_for_status(), messages))
            return time.perf_counter() - started

        bare()  # warms n8n up
        pairs = [(bare(), measure([*GOLDEN_BRIDGE, "run"], folder, "green").seconds) for _ in range(ROUNDS)]
    alone, ours = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"{cases} cases through n8n: bare requests {alone:.1f} s, a run with records {ours:.1f} s, {ours / alone:.2f}×"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        slow_webhook_and_judge(Path(scratch))
        reading_records(Path(scratch))
