"""Small versions of benchmarks/judges_live.py. They show that the machinery works, and no more."""

import judges_live
import pytest
from live import needs

import gatewright


@pytest.fixture
def served_url(tmp_path):
    needs.require(needs.SERVING)
    with judges_live.serving(judges_live.SERVED_MODEL, tmp_path / "server.log") as url:
        yield url


def test_a_served_model_that_says_yes_to_wrong_answers_fails(served_url, write, cli):
    write("gatewright.toml", judges_live.served_settings(served_url))
    answers = [
        {
            "question": case["question"],
            "target": case["answer"],
            "output": f"The answer is {int(case['answer']) + error}.",
            "label": "bad" if error else "good",
        }
        for case in judges_live.sums(8)
        for error in (0, 13)
    ]
    done = cli("calibrate", "judge", write("answers.jsonl", answers), "--sample", "0", "--json")
    assert (done.returncode, done.json["status"]) == (1, "fail")
    assert [each["measure"] for each in done.json["checks"] if each["outcome"] == "over"] == [
        "misses"
    ]
    assert (done.json["errors"]["count"], done.json["errors"]["total"]) == (0, len(answers))


def test_the_built_in_defects_find_the_sign_flip_hole_of_flan_t5(write):
    needs.require(needs.LOCAL)
    write("gatewright.toml", judges_live.LOCAL_SETTINGS)
    cases = judges_live.sums(6)[4:]
    calibration = gatewright.calibrate("judge", cases)
    assert (calibration.false_alarms.count, calibration.false_alarms.total) == (0, len(cases))
    flipped = calibration.cases("sign-flip")
    assert flipped
    for each in flipped:
        assert (each["output"], each["verdict"]) == (f"The answer is -{each['target']}.", "accept")
    # It is a hole, and no judge that accepts everything.
    assert calibration.cases("wrong-value") == []
