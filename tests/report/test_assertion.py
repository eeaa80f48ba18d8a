import subprocess
import sys
from pathlib import Path

from support import SUMS, exact, with_references

import gatewright

USERS_TESTS = """
    import gatewright

    CASES = [{"question": "How many?", "answer": "42"}, {"question": "And now?", "answer": "7"}]

    def test_sound():
        gatewright.assert_no_holes(lambda output, answer: output == answer, CASES, budget=300)

    def test_leaky():
        gatewright.assert_no_holes(lambda output, answer: output.lstrip("-") == answer, CASES)

    def test_unsearched():
        gatewright.assert_no_holes(lambda output: 0, CASES)
"""


def test_in_a_users_suite_on_two_workers(write):
    write("test_reward.py", USERS_TESTS)
    command = [sys.executable, "-B", "-m", "pytest", "-n2", "-pno:cacheprovider"]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "2 failed, 1 passed" in shown
    assert "output  -7" in shown and "reward  1, on case" in shown and "why  " in shown
    assert "Inconclusive: no search could be made" in shown
    assert "assertion.py" not in shown
    assert {each.name for each in Path().iterdir()} <= {
        "test_reward.py",
        "__pycache__",
        ".hypothesis",
    }


def test_with_a_home_the_run_is_kept():
    cases = with_references(SUMS, "The answer is {}.")
    result = gatewright.assert_no_holes(exact, cases, budget=60, home="kept")
    with gatewright.Store("kept") as store:
        assert store.runs() == [result.run]
