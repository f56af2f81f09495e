"""A Webhook node that takes several methods has an output for each."""

import pytest

from bridge.routes import pinned
from testbed.build import chain, connect, set_fields, webhook

SAID = "={{ $('Webhook').first().json.%s.input }} by %s"


def by_method(methods):
    workflow = chain(webhook(multipleMethods=True, httpMethod=methods), availableInMCP=True)
    for output, method in enumerate(methods or ["GET", "POST"]):
        answer = set_fields(f"On {method}", output=SAID % ("query" if method == "GET" else "body", method))
        connect(workflow, "Webhook", answer, output=output)
    return workflow


def taken(bench, outcome):
    steps = [(step["node"], step["branches"]) for step in bench.record(outcome)["steps"]]
    return outcome.run["cases"][0]["answer"], steps


@pytest.mark.parametrize(
    ("methods", "keys", "method", "output"),
    [
        (None, {}, "POST", 1),
        (None, {"method": "GET"}, "GET", 0),
        (["GET", "PUT"], {}, "GET", 0),
        (["POST", "GET", "PUT"], {"method": "PUT"}, "PUT", 2),
    ],
)
def test_a_rehearsal_takes_the_output_that_production_takes(any_bench, methods, keys, method, output):
    workflow = by_method(methods)
    del workflow["settings"]["availableInMCP"]
    any_bench.install(workflow)

    for route in ("live", "rehearsal"):
        outcome = any_bench.run(route, {"input": "hi", "must_contain": "hi"}, **keys)
        assert taken(any_bench, outcome) == (f"hi by {method}", [("Webhook", [output]), (f"On {method}", [0])])


def test_a_pinned_webhook_has_only_its_first_output(bench):
    bench.install(by_method(None))
    row = {"input": "hi", "must_contain": "hi"}

    first = bench.run("pinned", row, method="GET")
    refused = bench.run("pinned", row)
    rehearsed = bench.run("pinned", row, fallback="rehearsal")

    assert taken(bench, first)[0] == "hi by GET"
    assert refused.code == 2
    assert 'A pin on "Webhook" feeds only the output of its first method, GET' in refused.run["problem"]
    assert (rehearsed.run["route"], taken(bench, rehearsed)[0]) == ("rehearsal", "hi by POST")


def test_n8n_sends_a_pinned_post_down_the_first_output(bench, monkeypatch):
    monkeypatch.setattr(pinned, "output_for", lambda *_: 0)
    bench.install(by_method(None))

    outcome = bench.run("pinned", {"input": "hi", "must_contain": "hi"}, method="POST")

    assert taken(bench, outcome)[1] == [("Webhook", [0]), ("On GET", [0])]


@pytest.mark.parametrize("route", ["pinned", "rehearsal"])
def test_a_method_without_an_output_is_refused(bench, route):
    bench.install(by_method(None))

    outcome = bench.run(route, method="PUT")

    assert outcome.code == 2
    assert '"Webhook" does not take PUT. Set `method` to one of: GET, POST.' in outcome.run["problem"]
