import csv
import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from gatewright.core.case import Case
from gatewright.core.errors import InputError
from gatewright.core.label import Label
from gatewright.files import load_cases

SHARED = Path(__file__).parents[3] / "shared" / "data"
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "6 x 7?"}, {"type": "image"}]},
    {"role": "assistant", "content": "42"},
]


def one(row, **fields):
    (case,) = load_cases([row], fields)
    return case


def jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    ("columns", "fields", "mapping"),
    [
        ("Task_ID Question groundTruth", {},
         {"id": "Task_ID", "prompt": "Question", "target": "groundTruth"}),
        ("solution", {}, {"target": "solution"}),
        ("solution answer", {}, {"target": "answer", "reference": "solution"}),
        ("answer gold_answers", {}, {"target": "gold_answers", "output": "answer"}),
        ("answer target response", {}, {"target": "target", "output": "response"}),
        ("answer final_answer", {}, {"target": "final_answer"}),
        ("answer", {"Output": "ANSWER"}, {"output": "answer"}),
        ("answer target", {"target": "answer"}, {"target": "answer"}),
        ("answer", {"ground_truth": "answer"}, {"target": "answer", "ground_truth": "answer"}),
        ("x", {"answer": "x"}, {"target": "x", "answer": "x"}),
        ("question", {"group": "question"}, {"prompt": "question", "group": "question"}),
        ("id question_id", {}, {"id": "id", "group": "question_id"}),
    ],
)  # fmt: skip
def test_mapping(columns, fields, mapping):
    assert load_cases([dict.fromkeys(columns.split(), "1")], fields).mapping == mapping


def test_types_and_empty_values():
    row = {"id": 0, "prompt": "", "answer": [1], "reference": "", "output": "", "group": 3}
    assert one(row) == Case(id="0", target=[1], output="", group="3", columns=row)
    case = one({"id": "", "output": {"é": 1}, "reference": 4.5, "prompt": float("nan")})
    assert (case.id, case.output, case.reference, case.prompt) == ("1", '{"é": 1}', "4.5", None)


def test_labels():
    cases = load_cases({"label": value} for value in ["PASS ", True, 1.0, 0, "No", "", "maybe"])
    assert [case.label for case in cases] == [Label(True)] * 3 + [Label(False)] * 2 + [None] * 2
    assert "such as 'maybe'" in cases.notes[0]


def test_a_conversation_gives_prompt_and_output():
    case = one({"messages": CHAT})
    assert (case.prompt, case.output) == ("Be brief.\n\n6 x 7?", "42")
    assert load_cases([{"messages": CHAT}]).mapping["output"] == "messages"
    case = one({"prompt": CHAT, "completion": [{"role": "assistant", "content": "41"}]})
    assert (case.prompt, case.output, case.row()["prompt"]) == ("Be brief.\n\n6 x 7?", "41", CHAT)
    case = one({"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": ""}]})
    assert (case.prompt, case.output) == ("a", "")


@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_nested_values_in_cells(tmp_path, spell):
    with (tmp_path / "a.csv").open("w") as file:
        cells = [spell(CHAT[:2]), spell(CHAT[2:]), spell({"ground_truth": 42})]
        csv.writer(file).writerows([["prompt", "output", "reward_model"], cells])
    (case,) = load_cases(tmp_path / "a.csv")
    assert (case.prompt, case.output, case.target) == ("Be brief.\n\n6 x 7?", "42", 42)


def test_an_output_that_only_looks_like_messages_is_kept():
    assert one({"output": json.dumps(CHAT)}).output == json.dumps(CHAT)


def test_untidy_names_reach_the_verifier_clean():
    rows = [{" Answer": "1", "Max Words ": 5}, {"answer": "2"}]
    first, second = load_cases(rows)
    assert (first.row()["answer"], first.row()["max_words"], first.row()[" Answer"]) == (
        "1",
        5,
        "1",
    )
    assert (first.target, second.target) == ("1", "2")


def test_fields_reach_into_nested_values():
    case = one({"doc": {"Gold": 4}, "resps": [["a"]], "a.b": 1, "target": 9},
               target="doc.gold", output="resps.0.0", extra="a.b")  # fmt: skip
    assert (case.target, case.output, case.row()["target"], case.row()["extra"]) == (4, "a", 4, 1)


@pytest.mark.parametrize(("wanted", "nearest"), [("anser", "answer"), ("doc.glod", "doc.gold")])
def test_an_unknown_column(wanted, nearest):
    with pytest.raises(InputError, match=f"are 'answer', 'doc'. The nearest is '{nearest}'"):
        one({"answer": 1, "doc": {"gold": 2}}, target=wanted)


def test_a_column_that_is_nothing_like_it_is_not_suggested():
    with pytest.raises(InputError, match=r"are 'id', 'answer'\.$"):
        one({"id": 1, "answer": 2}, target="gold")


def test_a_column_that_only_the_last_row_has(tmp_path):
    cases = load_cases(jsonl(tmp_path / "a.jsonl", [{"prompt": "a"}] * 2000 + [{"label": "bad"}]))
    assert (len(cases), cases.columns) == (2001, ["prompt", "label"])
    assert list(cases)[-1] == Case(id="2001", label=Label(False), columns={"label": "bad"})


def test_case_objects_and_generators():
    given = Case(id="a", target=1, label=Label(True, "oracle"), columns={"answer": 2})
    cases = load_cases(case for case in [given, Case(prompt="b")])
    assert list(cases) == list(cases) == [given, Case(id="2", prompt="b")]
    assert load_cases(cases) is cases
    remapped = next(iter(load_cases(cases, {"output": "answer"})))
    assert (remapped.output, remapped.label) == ("2", given.label)


def test_the_digest_follows_content_and_mapping(tmp_path):
    rows = [{"answer": 1, "x": 2}]
    digest = load_cases(jsonl(tmp_path / "a.jsonl", rows)).digest
    assert digest == load_cases(jsonl(tmp_path / "b.jsonl", rows)).digest
    assert digest != load_cases(tmp_path / "a.jsonl", {"target": "x"}).digest
    assert digest != load_cases(jsonl(tmp_path / "a.jsonl", rows * 2)).digest
    assert load_cases(rows).digest == load_cases([{"x": 2, "answer": 1}]).digest
    assert load_cases([Case(target=1)]).digest != load_cases([Case(target="1")]).digest


@pytest.mark.parametrize(
    ("source", "message"),
    [([], "No rows"), (["a"], "Case 1 is a str"), ({"a": 1}, "from a dict"), (None, "NoneType")],
)
def test_sources_that_hold_no_cases(source, message):
    with pytest.raises(InputError, match=message):
        load_cases(source)


def test_a_file_is_streamed(tmp_path):
    load_cases(jsonl(tmp_path / "warm.jsonl", [{"prompt": "x"}]))
    path = jsonl(tmp_path / "a.jsonl", [{"prompt": "x" * 2000}] * 3000)
    tracemalloc.start()
    try:
        assert sum(1 for _ in load_cases(path)) == 3000
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_only_parquet_imports_duckdb(tmp_path):
    script = "import sys, gatewright.files as f; f.load_cases(sys.argv[1]); print(*sys.modules)"
    path = jsonl(tmp_path / "a.jsonl", [{"prompt": "a"}])
    assert b"duckdb" not in subprocess.check_output([sys.executable, "-c", script, path]).split()


@pytest.mark.skipif(not SHARED.is_dir(), reason="the public data in ../shared is absent")
@pytest.mark.parametrize(
    ("name", "length", "field", "column"),
    [
        ("gsm8k/problems.jsonl", 1319, "reference", "solution"),
        ("gsm8k/completions.jsonl", 5276, "label", "is_correct"),
        ("math500/problems.jsonl", 500, "target", "answer"),
        ("nq301/answers.jsonl", 1490, "output", "answer"),
        ("ifeval/items.jsonl", 541, "output", "response"),
    ],
)
def test_public_data(name, length, field, column):
    cases = load_cases(SHARED / name)
    assert (len(cases), cases.mapping[field]) == (length, column)
