import shutil

import pytest
from statsmodels.stats.contingency_tables import mcnemar
from support import counts

import gatewright

ORIGINAL = """
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { output, answer } = JSON.parse(line);
  console.log(JSON.stringify(Math.round(Number(output)) === Number(answer)));
});
"""
PORT = "def reward(output, answer): return round(float(output)) == int(answer)"


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_a_port_against_its_original(cli, write):
    write("grader.js", ORIGINAL)
    write("port.py", PORT)
    outputs = {"same": "3", "half": "2.5", "words": "three", "wrong": "4"}
    write("cases.jsonl", [{"id": id, "output": text, "answer": 3} for id, text in outputs.items()])
    command = "compare", "port.py:reward", "cmd:node grader.js", "cases.jsonl"
    done = cli(*command, "--json", "--save-known", "known.jsonl")
    listed = {each["case"]: each["measure"] for each in done.json["disagreements"]}
    assert (done.returncode, listed) == (1, {"half": "verdict", "words": "error"})
    assert counts(done.json["agreement"]) == (2, 3, 1)
    again = cli(*command, "--known", "known.jsonl")
    assert again.returncode == 0
    assert "Agreement is no evidence of quality" in again.stdout


def test_the_conclusion_tells_other_rewards_from_other_verdicts(cli, write):
    write("rows.jsonl", [{"a": 1, "b": 0}, {"a": 0.25, "b": 0}, {"a": 1, "b": 1}])
    said = cli("compare", "column:a", "column:b", "rows.jsonl").stdout
    assert "2 disagreements (1 in the reward alone) on 3 outputs." in said


def test_the_paired_tests():
    cells = [(1, 1, 1)] * 30 + [(1, 0, 1)] * 9 + [(1, 0, 0)] * 3 + [(0, 1, 0)] * 2
    rows = [dict(zip(("a", "b", "label"), each, strict=True)) for each in cells]
    result = gatewright.compare("column:a", "column:b", rows).result
    for name, only in {"pass_rates": (12, 2), "accuracies": (11, 3)}.items():
        assert (result[name]["only_first"], result[name]["only_second"]) == only
        assert result[name]["p_value"] == pytest.approx(
            mcnemar([[0, only[0]], [only[1], 0]]).pvalue
        )


def test_other_rewards_under_one_verdict_are_listed():
    rows = [{"a": 0.2, "b": 0.3}, {"a": 0.1 + 0.2, "b": 0.3}]
    [listed] = gatewright.compare("column:a", "column:b", rows).result["disagreements"]
    assert (listed["measure"], listed["first"]["reward"], listed["second"]["reward"]) == (
        "reward",
        0.2,
        0.3,
    )


def test_two_verifiers_that_only_fail_do_not_agree():
    run = gatewright.compare("column:a", "column:b", [{"a": None, "b": None}])
    assert run.result["status"] == "inconclusive"


def test_a_label_that_belongs_to_the_task_is_left_to_the_verifiers():
    rows = [{"output": "sport", "label": each} for each in ("sport", "news")]
    run = gatewright.compare(lambda output, label: output == label, lambda output: True, rows)
    assert (counts(run.rate("agreement")), run.result["accuracies"]) == ((1, 2, 0), None)


def test_a_known_disagreement_hides_no_other_on_that_output():
    rows = [{"output": "x", "a": 1, "b": 0, "c": None}]
    gatewright.compare("column:a", "column:b", rows, save_known="k.jsonl")
    runs = (
        gatewright.compare("column:a", f"column:{each}", rows, known="k.jsonl") for each in "bc"
    )
    assert [run.result["status"] for run in runs] == ["same", "differ"]
