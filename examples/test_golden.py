"""Each golden case as a pytest test. Put this beside bridge.toml, and name your suite."""

import pytest

import bridge

SUITE = "lead-intake"


@pytest.fixture(scope="module")
def results():
    run = bridge.run_suite(SUITE)
    assert not run.problem, run.summary
    return {result.id: result for result in run.cases}


@pytest.mark.parametrize("case", bridge.load_cases(SUITE), ids=lambda case: case.id)
def test_golden(case, results):
    result = results[case.id]
    if result.status == "skipped":
        pytest.skip("skipped in the golden set")
    assert result.status in ("pass", "flaky"), result.reason
