import random

import pytest

from bridge.models import Attempt, Check, Observation
from bridge.scoring.attempts import GATE, best_of, exactly, settle

FORBIDDEN = Check(name="forbidden", passed=False, decisive=True)
ATTEMPTS = {
    "p": Attempt(status="pass", observation=Observation()),
    "f": Attempt(status="fail", observation=Observation()),
    "e": Attempt(status="error", observation=Observation()),
    "!": Attempt(status="fail", observation=Observation(), checks=[FORBIDDEN]),
}


def fire(policy, outcomes):
    attempts = []
    while (status := settle(policy, attempts)) is None:
        attempts.append(ATTEMPTS[next(outcomes)])
    return status, len(attempts)


@pytest.mark.parametrize(
    ("policy", "outcomes", "status"),
    [
        (best_of(5), "p", "pass"),
        (best_of(5), "fff", "fail"),
        (best_of(5), "fppp", "flaky"),
        (best_of(5), "fpfpf", "fail"),
        (best_of(5), "fp!", "fail"),
        (best_of(5), "e", "error"),
        (best_of(5), "fe", "fail"),
        (best_of(5), "fpe", "error"),
        (best_of(1), "f", "fail"),
        (exactly(3), "ppp", "pass"),
        (exactly(3), "ppf", "flaky"),
        (exactly(3), "pff", "fail"),
        (exactly(3), "p!p", "fail"),
        (GATE, "ppp", "pass"),
        (GATE, "ppfpppppp", "flaky"),
        (GATE, "fpppppppff", "fail"),
    ],
)
def test_attempts_stop_as_soon_as_the_status_is_certain(policy, outcomes, status):
    assert fire(policy, iter(outcomes)) == (status, len(outcomes))


def test_noise_rarely_makes_a_morning_red_and_a_real_failure_always_does():
    chance = random.Random(1)
    noisy = iter(lambda: "f" if chance.random() < 0.03 else "p", None)
    red = sum("fail" in [fire(best_of(5), noisy)[0] for _ in range(18)] for _ in range(2000))
    assert red / 2000 < 0.01
    assert fire(best_of(5), iter(lambda: "f", None))[0] == "fail"
