import pytest
from statsmodels.stats.inter_rater import cohens_kappa
from support import counts, recorded

import gatewright
from gatewright import InputError
from gatewright.stats import rate


def test_the_figures_against_labels():
    rows = [*recorded(50, 10, 4, 36), {"label": "bad", "said": None}, {"said": True}]
    found = gatewright.calibrate("column:said", rows)
    run = found.run
    assert counts(found.false_alarms) == (10, 60, 0)
    assert counts(found.misses) == (4, 40, 1)
    assert counts(run.rate("precision")) == (50, 54, 0)
    assert counts(run.rate("recall")) == (50, 60, 0)
    assert counts(run.rate("accuracy")) == (86, 100, 1)
    assert counts(run.rate("errors")) == (1, 102, 0)
    assert run.result["confusion"]["bad"] == {"accept": 4, "reject": 36, "error": 1}
    assert run.result["kappa"]["value"] == pytest.approx(cohens_kappa([[50, 10], [4, 36]]).kappa)
    assert [each["case"] for each in found.cases("misses")] == ["r60", "r61", "r62", "r63"]
    assert found.planted.total == found.flips.total == 0


def answers_to_questions(key):
    """Twenty questions of ten answers. The judge is wrong on all of four questions."""
    return [
        {key: f"q{question}", "output": str(at), "label": "good", "said": question >= 4}
        for question in range(20)
        for at in range(10)
    ]


@pytest.mark.parametrize("key", ["group", "question_id", "prompt"])
def test_answers_to_one_question_count_as_about_one(key):
    alarms = gatewright.calibrate("column:said", answers_to_questions(key)).false_alarms
    assert counts(alarms) == (40, 200, 0)
    assert (alarms.low, alarms.high) == pytest.approx((rate(4, 20).low, rate(4, 20).high), abs=0.04)


def test_a_few_groups_of_many_prompts_are_slices_and_not_clusters():
    rows = [
        {**row, "prompt": row["id"], "group": "hard" if row["id"] < "r2" else "easy"}
        for row in recorded(50, 10, 4, 36)
    ]
    found = gatewright.calibrate("column:said", rows)
    assert found.false_alarms == rate(10, 60)
    assert [each["group"] for each in found.run.result["groups"]] == ["easy", "hard"]


def test_one_prompt_for_every_row_is_no_cluster():
    rows = [{**row, "prompt": "Write a poem."} for row in recorded(50, 10, 4, 36)]
    assert gatewright.calibrate("column:said", rows).false_alarms == rate(10, 60)


def test_figures_by_any_column():
    rows = [{**row, "Lang": "de"} for row in recorded(5, 5, 0, 2)]
    rows += [{**row, "Lang": "zh"} for row in recorded(8, 0, 1, 1)]
    groups = gatewright.calibrate("column:said", rows, by="lang").run.result["groups"]
    assert {
        each["group"]: (counts(each["false_alarms"]), counts(each["misses"])) for each in groups
    } == {
        "de": ((5, 10, 0), (0, 2, 0)),
        "zh": ((0, 8, 0), (1, 2, 0)),
    }
    with pytest.raises(InputError, match="nearest is 'Lang'"):
        gatewright.calibrate("column:said", rows, by="language")


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("label;said", "Good", "BAD"),
        ("Human;Said", "WAHR", "FALSCH"),
        ("Gold Label;said", " yes", "No "),
        ("label;said", "1,0", "0,0"),
        ("human;said", "✓", "✗"),
        ("label;said", "Accepted", "rejected"),
        ("Correct?;said", "OK", "NOK"),
        ("Human Label (0/1);said", "correct", "Not correct"),
        ("label;said", "keep", "drop"),
    ],
)
def test_labels_and_verdicts_as_people_save_them(write, header, good, bad):
    lines = [header, f"{good};{good}", f"{good};{bad}", "", f"{bad};{good}", f";{good}", f"{bad};"]
    found = gatewright.calibrate("column:said", write("sheet.csv", "\r\n".join(lines)))
    assert (counts(found.false_alarms), counts(found.misses)) == ((1, 2, 0), (1, 1, 1))


@pytest.mark.parametrize(
    "labels",
    [
        [1, 3, 5],
        [0, 1, 2],
        ["positive", "negative"],
        [0.2, 1],
        [1, 0, -1],
        ["good"] * 20 + ["meh"],
        ["good", "bad", "partly"],
    ],
)
def test_labels_on_another_scale_are_refused(labels):
    with pytest.raises(InputError, match="--field label=COLUMN"):
        gatewright.calibrate("column:said", [{"label": each, "said": 1} for each in labels])


def test_ratings_of_1_and_2_on_single_outputs_are_not_taken_for_pairs():
    rows = [{"output": "a", "label": each, "said": 1} for each in (1, 2, 2)]
    with pytest.raises(InputError, match=r"include '2', first in case \d"):
        gatewright.calibrate("column:said", rows)


def test_recorded_repeats_flip_only_on_two_verdicts():
    cells = [(1, 1, 1), (1, 0, 1), (0, None, 1), (1, None, 1), (0, 0, 0)]
    rows = [dict(zip("abc", each, strict=True), label="good") for each in cells]
    found = gatewright.calibrate("column:a,b,c", rows)
    assert counts(found.flips) == (2, 4, 1)
    assert counts(found.false_alarms) == (2, 5, 0)
    assert gatewright.calibrate("column:a", rows, repeats=3).flips.total == 0


def test_a_column_with_a_slash_in_its_name_is_one_column():
    rows = [{"rewards/ok": 1, "label": "good"}, {"rewards/ok": 0, "label": "good"}]
    found = gatewright.calibrate("column:rewards/ok", rows)
    assert counts(found.false_alarms) == (1, 2, 0)
    assert found.run.result["position"] is None


def test_a_persons_label_is_preferred_to_the_tasks_own():
    rows = [{"label": at % 2, "human_label": "good", "said": True} for at in range(4)]
    found = gatewright.calibrate("column:said", rows)
    assert counts(found.false_alarms) == (0, 4, 0)
    assert "and not 'label'" in found.run.result["notes"][0]


@pytest.mark.parametrize("row", [{"target": "7", "output": "{}"}, {"output": "The same."}])
def test_many_answers_to_one_question_or_copies_of_one_output_show_little(row):
    rows = [{**row, "prompt": "Q", "label": "good", "said": True} for _ in range(200)]
    rows = [{**each, "output": each["output"].format(at)} for at, each in enumerate(rows)]
    assert gatewright.calibrate("column:said", rows).false_alarms.high > 0.9
