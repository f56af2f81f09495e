"""Opt-in: `scripts/test -m queue -n 0`."""

import subprocess
import uuid

import pytest
import requests

from testbed import build, lead_intake
from testbed.model import ScriptedModel
from testbed.queue_mode import running_in_queue_mode

pytestmark = pytest.mark.queue


@pytest.fixture(scope="module")
def cluster():
    with running_in_queue_mode() as main:
        yield main


@pytest.fixture
def shop(cluster, serve, config):
    """The shipped workflow, which also hands each lead to a sub-workflow that writes it to a CRM."""
    crm, model = serve(), serve(ScriptedModel(lead_intake.healthy))
    sub = cluster.publish(build.chain(build.sub_trigger(), build.post("Create lead", crm.url)))
    workflow = lead_intake.workflow(cluster.model_credential(model.url), uuid.uuid4().hex)
    workflow["settings"]["availableInMCP"] = True
    build.connect(workflow, "Reply", build.call_workflow("Save", sub))
    suite = lead_intake.SUITE | {"workflow": cluster.publish(workflow), "allow_writes": ["Create lead"]}
    n8n = {"url": cluster.url, "api_key": cluster.api_key, "mcp_token": cluster.mcp_token}
    config({"n8n": n8n, "suites": {"leads": suite | {"concurrency": 18}}})
    return crm, cluster.webhook_url(workflow)


@pytest.mark.parametrize(("route", "writes"), [("live", 18), ("pinned", 0), ("rehearsal", 0)])
def test_each_route(shop, cli, route, writes):
    outcome = cli("run", "--json", "--route", route)
    records = [case["attempts"][0]["observation"]["record"] for case in outcome.run["cases"]]
    assert (outcome.run["summary"], outcome.run["route"], len(shop[0].requests)) == ("18/18 green", route, writes)
    assert len({record["execution_id"] for record in records}) == 18
    assert all(record["model_calls"] and record["writes"] and not record["gaps"] for record in records)


@pytest.mark.parametrize("route", ["live", "rehearsal"])
def test_more_cases_than_the_workers_take_wait_in_the_queue(cluster, cli, config, tmp_path, route):
    pause = build.node("Pause", build.BASE + "wait", 1.1, amount=5) | {"webhookId": uuid.uuid4().hex}
    workflow = build.chain(
        build.webhook(responseMode=None), pause, build.set_fields("Say", output="={{ $json.body.input }}")
    )
    (tmp_path / "cases.csv").write_text("input,expected\n" + "".join(f"case{n},case{n}\n" for n in range(50)))
    suite = {"cases": "cases.csv", "workflow": cluster.publish(workflow), "answer_node": "Say", "concurrency": 50}
    config({"n8n": {"url": cluster.url, "api_key": cluster.api_key}, "suites": {"slow": suite}})
    assert cli("run", "--json", "--route", route).run["summary"] == "50/50 green"


def test_deploy_blocks_a_bad_change_and_ships_a_good_one(shop, cli, cluster, tmp_path):
    for words in ("init -q", "config user.name Test", "config user.email test@example.com"):
        subprocess.run(["git", *words.split()], cwd=tmp_path, check=True)
    assert cli("export", "leads").code == 0
    path = tmp_path / "workflows/leads.json"
    approved = path.read_text()
    path.write_text(approved.replace(lead_intake.REFUND_RULE, "Be generous."))
    assert cli("deploy", "leads").code == 1
    path.write_text(approved.replace('"value": "sales"', '"value": "new business"'))
    shipped = cli("deploy", "leads")
    assert shipped.code == 0, shipped.out
    assert requests.post(shop[1], json={"message": "A demo?"}, timeout=60).json()["queue"] == "new business"
    assert cli("verify", "leads").code == 0
