from functools import cache
from pathlib import Path
from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bridge.reports.junit import render
from testbed.runs import HOSTILE, hostile_run, result, run


@cache
def schema():
    import xmlschema

    return xmlschema.XMLSchema(Path(__file__).with_name("junit.xsd"))


def parsed(*runs):
    return fromstring(render(runs).encode())


def outcomes(root):
    return [[child.tag for child in case] for case in root.iter("testcase")]


def every_status(**fields):
    statuses = ("pass", "fail", "error", "skipped", "flaky")
    return run(*(result(n, s) for n, s in enumerate(statuses)), result(5, "fail", allowed=True), **fields)


def test_each_status_and_the_totals():
    root = parsed(every_status(), run(result(1), suite="other"))
    assert outcomes(root) == [[], ["failure"], ["error"], ["skipped"], ["system-out"], ["skipped"], []]
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["7", "1", "1"]
    assert [suite.get("skipped") for suite in root] == ["2", "0"]
    assert root.find(".//failure").attrib == {
        "type": "label",
        "message": 'Expected "cancellation", got "sales inquiry".',
    }


def test_what_is_not_green_never_shows_as_passed():
    assert outcomes(parsed(run(problem="Down."))) == [["error"]]
    assert outcomes(parsed(run(result(1), problem="Old rows ran."))) == [[], ["error"]]
    assert outcomes(parsed(run(result(1, "flaky"), status="red"))) == [["failure"]]


def test_text_stays_text():
    assert f"Got: {HOSTILE}" in parsed(hostile_run()).find(".//failure").text


@pytest.mark.slow
@given(st.text())
@example(HOSTILE)
@example("\x00\x1b\ufffe]]>")
def test_any_run_validates(text):
    schema().validate(parsed(hostile_run(text), every_status(), run(problem="Down.")))


@pytest.mark.slow
def test_the_schema_refuses_what_is_not_junit():
    root = parsed(every_status())
    del root[0].attrib["failures"]
    assert not schema().is_valid(root)
