import json
from pathlib import Path

import pytest
from support import counts, exact, recorded, sign_blind, sums

import gatewright
from gatewright import InputError

LIMITS = {"max_false_alarms": 0.05, "max_misses": 0.1}


@pytest.mark.parametrize(
    ("cells", "limits", "status"),
    [
        ((72, 0, 0, 36), LIMITS, "pass"),
        ((71, 0, 0, 36), LIMITS, "inconclusive"),
        ((72, 0, 0, 35), LIMITS, "inconclusive"),
        ((80, 20, 0, 36), LIMITS, "fail"),
        ((80, 20, 0, 36), {}, "measured"),
        ((80, 20, 0, 36), {"max_misses": 0.1}, "measured"),
        ((50, 0, 50, 0), {}, "fail"),
        ((0, 50, 0, 50), {"max_misses": 0.1}, "fail"),
        ((500, 0, 0, 0), LIMITS, "inconclusive"),
        ((500, 0, 0, 0), {}, "inconclusive"),
        ((72, 0, 0, 36), {**LIMITS, "max_flips": 0.1}, "inconclusive"),
    ],
)
def test_status(cells, limits, status):
    assert gatewright.calibrate("column:said", recorded(*cells), **limits).status == status


def test_errors_cannot_buy_a_pass():
    rows = recorded(100, 0, 0, 100) + [{"label": "bad", "said": None}] * 50

    def status(**more):
        return gatewright.calibrate("column:said", rows, **LIMITS, **more).status

    assert (status(), status(max_errors=0.3), status(max_errors=0.1)) == (
        "inconclusive",
        "pass",
        "fail",
    )


def test_planted_defects_decide_where_nothing_is_labelled_bad():
    assert gatewright.calibrate(exact, sums(80), **LIMITS).status == "pass"
    assert gatewright.calibrate(exact, sums(80), sample=10, **LIMITS).status == "inconclusive"


def test_a_limit_is_a_share():
    with pytest.raises(InputError, match=r"such as 0\.05"):
        gatewright.calibrate("column:said", recorded(1, 1, 1, 1), max_misses=5)


def test_known_limits_stay_in_the_figures_and_leave_the_decision():
    rows = recorded(80, 20, 0, 40)
    assert (
        gatewright.calibrate("column:said", rows, save_known="k.jsonl", **LIMITS).status == "fail"
    )
    found = gatewright.calibrate("column:said", rows, known="k.jsonl", **LIMITS)
    assert (found.status, counts(found.false_alarms)) == ("pass", (20, 100, 0))
    rewritten = [{**row, "output": "new"} for row in rows]
    found = gatewright.calibrate("column:said", rewritten, known="k.jsonl", **LIMITS)
    assert found.status == "fail"
    assert any("match no disagreement: r80" in note for note in found.run.result["notes"])


def test_saving_keeps_the_reasons_that_the_user_wrote(write):
    write("k.jsonl", [{"case": "r1", "output": "text 1", "why": "A doubtful label."}])
    gatewright.calibrate("column:said", recorded(1, 2, 0, 1), save_known="k.jsonl")
    saved = [json.loads(line) for line in Path("k.jsonl").read_text().splitlines()]
    assert [(row["case"], row["why"]) for row in saved] == [("r1", "A doubtful label."), ("r2", "")]


def test_a_whole_kind_can_be_known_in_a_typed_table(write):
    write("k.csv", "Kind;Case;Output;Why\nSign flip;;;No answer is negative.\n")
    assert gatewright.calibrate(sign_blind, sums(80), **LIMITS).status == "fail"
    assert gatewright.calibrate(sign_blind, sums(80), known="k.csv", **LIMITS).status == "pass"


def test_a_known_case_does_not_excuse_the_defects_planted_in_it(write):
    write("k.jsonl", [{"id": row["id"]} for row in sums(12)])
    assert gatewright.calibrate(sign_blind, sums(12), known="k.jsonl").status == "fail"


def test_a_known_limit_must_name_something(write):
    write("k.jsonl", [{"case": "r1"}, {"why": "?"}])
    with pytest.raises(InputError, match=r"k\.jsonl, line 2"):
        gatewright.calibrate("column:said", recorded(1, 1, 1, 1), known="k.jsonl")


def test_graded_rewards_without_a_threshold_decide_nothing():
    rows = [{"label": at >= 50, "score": at / 101} for at in range(100)]
    assert gatewright.calibrate("column:score", rows).status == "inconclusive"
    assert gatewright.calibrate("column:score", rows, pass_at=0.49).status == "measured"


def test_a_narrow_check_can_waive_all_defects_and_bait(write):
    rows = [{**row, "output": row["reference"], "label": True} for row in sums(80)]
    rows += [{**row, "output": "Well, no.", "label": False} for row in sums(80)]
    write("k.jsonl", [{"measure": "planted"}, {"measure": "fooled"}])

    def status(**more):
        return gatewright.calibrate(lambda output: "," not in output, rows, **LIMITS, **more).status

    assert (status(), status(known="k.jsonl")) == ("fail", "pass")
