from datetime import UTC, datetime

import pytest

from gatewright.core import Clause, InputError, Rule, Run
from gatewright.stats import rate


def run(name, count, total):
    now = datetime.now(UTC)
    result = {"pass_rate": rate(count, total).to_json()}
    return Run(1, name, "score", "v", "f", "c", 0, now, now, {}, result)


def floor(at_least, name="local", **options):
    return Clause(metric="pass_rate", run=name, at_least=at_least, **options)


@pytest.mark.parametrize(
    ("clauses", "decision"),
    [
        ([floor(0.72)], "go"),
        ([floor(0.72, on="lower-bound")], "no-go"),
        ([floor(0.9, relative_to="control")], "go"),
        ([floor(0.91, relative_to="control")], "no-go"),
        ([floor(0.5, relative_to="absent")], "inconclusive"),
        ([floor(0.5), floor(0.5, "absent")], "inconclusive"),
        ([floor(0.5, "all-errors")], "inconclusive"),
        ([floor(0.9, veto=True), floor(0.5, "absent")], "no-go"),
        ([], "inconclusive"),
    ],
)
def test_decision(clauses, decision):
    runs = [run("local", 72, 100), run("control", 80, 100), run("all-errors", 0, 0)]
    assert Rule("swap", clauses).decide(runs) == decision


def test_a_misspelt_side_is_refused():
    with pytest.raises(InputError, match="lower-bound"):
        floor(0.5, on="lower")
