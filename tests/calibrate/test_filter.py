import csv
import json
from pathlib import Path

import duckdb
import pytest
from scripted import scripted_server
from support import recorded, sums

import gatewright
from gatewright import GatewrightError, InputError, Judge, Model

LIMITS = {"max_false_alarms": 0.2, "max_misses": 0.2}
GATE = """
def gate(output, answer):
    return 1 / 0 if output == "?" else output.endswith(f"is {answer}.")
"""
DATA = [
    {"answer": "1", "output": "It is 1.", "tags": ["é", {"deep": None}]},
    {"answer": "2", "output": "It is 3."},
    {"answer": "3", "output": "?"},
]


def rows_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def refusal(*arguments, **options):
    with pytest.raises(GatewrightError, match="--override") as caught:
        gatewright.filter_cases(*arguments, "kept.jsonl", **options)
    assert not list(Path().glob("kept*"))
    return caught.value.exit_status, str(caught.value)


@pytest.fixture
def gate(write):
    write("gate.py", GATE)
    assert gatewright.calibrate("gate.py:gate", sums(25), **LIMITS).status == "pass"
    return "gate.py:gate"


def test_every_row_is_kept_or_set_aside(gate):
    run = gatewright.filter_cases(gate, DATA, "kept.jsonl")
    assert rows_of("kept.jsonl") == DATA[:1]
    aside = rows_of("kept.rejects.jsonl")
    assert [row.pop("gatewright_verdict") for row in aside] == ["reject", "error"]
    assert "ZeroDivisionError" in [row.pop("gatewright_reason") for row in aside][1]
    assert aside == DATA[1:]
    assert run.settings["calibration"] == "calibrate-1"


def test_no_calibration_no_filter(write):
    write("gate.py", GATE)
    assert refusal("gate.py:gate", DATA)[0] == 3


def test_any_change_to_the_verifier_voids_its_calibration(gate, write):
    assert "has changed since calibrate-1" in refusal(gate, DATA, pass_at=0.5)[1]
    write("gate.py", GATE.replace("endswith", "count"))
    assert "has changed since calibrate-1" in refusal(gate, DATA)[1]


def test_a_new_prompt_voids_it_and_a_new_price_does_not():
    rows = [{"output": word, "label": word == "good"} for word in ["good", "poor"] * 20]
    with scripted_server(lambda prompt: "No" if "poor" in prompt else "Yes") as server:

        def judge(prompt="Fine? {output}", **prices):
            model = Model("scripted", url=server.url, **prices)
            return Judge(model, prompt, answers={"pass": "Yes", "fail": "No"})

        gatewright.calibrate(judge(), rows, sample=0, **LIMITS)
        assert refusal(judge("OK? {output}"), rows)[0] == 3
        assert len(server.requests) == 40
        run = gatewright.filter_cases(judge(input_price=1, output_price=1), rows, "kept.jsonl")
    assert run.pass_rate.count == 20


def test_the_latest_calibration_counts_and_the_limits_can_be_given_later():
    gatewright.calibrate("column:said", recorded(50, 0, 0, 50), **LIMITS)
    gatewright.calibrate("column:said", recorded(90, 10, 0, 50))
    rows = recorded(1, 1, 1, 1)
    assert "not held to limits" in refusal("column:said", rows)[1]
    assert refusal("column:said", rows, max_false_alarms=0.01)[0] == 1
    assert refusal("column:said", rows, max_false_alarms=0.1)[0] == 3
    assert gatewright.filter_cases("column:said", rows, "kept.jsonl", **LIMITS).pass_rate.count == 2


def test_an_override_is_recorded(cli, write):
    write("data.jsonl", recorded(1, 1, 1, 1))
    done = cli("filter", "column:said", "data.jsonl", "--out", "k.jsonl", "--override", "A trial.")
    assert (done.returncode, len(rows_of("k.jsonl"))) == (0, 2)
    assert "is unknown" in done.stderr
    assert "Overridden (A trial.)" in cli("report", "filter-1").stdout


def test_the_loss_is_stated_before_any_row_is_judged():
    alarms = gatewright.calibrate("column:said", recorded(135, 15, 0, 50), **LIMITS).false_alarms
    said = []

    def announce(run):
        with gatewright.Store() as store:
            said.append((run.settings["expected_loss"], list(store.verdicts(run))))

    gatewright.filter_cases("column:said", recorded(1000, 0, 0, 0), "k.jsonl", announce=announce)
    [(loss, verdicts)] = said
    assert verdicts == []
    assert (loss["value"], loss["if_all_good"]) == pytest.approx((75, 100))
    assert (loss["low"], loss["high"]) == pytest.approx((750 * alarms.low, 750 * alarms.high))


def test_a_dry_run_writes_nothing(gate, cli, write):
    done = cli("filter", gate, write("data.jsonl", DATA), "--out", "kept.jsonl", "--dry-run")
    assert "expect it to remove 0 good items" in done.stdout
    assert not list(Path().glob("kept*"))


def test_a_table_stays_a_table_and_a_reason_is_no_formula(write):
    write("data.csv", 'id;output\n007;"a;b"\n008;-5\n')

    def gate(output):
        return output != "-5", "=HYPERLINK(1)"

    gatewright.filter_cases(gate, "data.csv", "kept.csv", rejects="no.csv", override="A test.")
    kept, aside = (
        list(csv.reader(Path(n).read_text().splitlines(), delimiter=";"))
        for n in ("kept.csv", "no.csv")
    )
    assert kept == [["id", "output"], ["007", "a;b"]]
    assert aside[1] == ["008", "-5", "reject", "'=HYPERLINK(1)"]


@pytest.mark.parametrize(
    "paths", [{"out": "data.jsonl"}, {"out": "k.jsonl", "rejects": "./k.jsonl"}, {"out": "k.csv"}]
)
def test_a_file_that_would_lose_something_is_refused(gate, write, paths):
    with pytest.raises(InputError):
        gatewright.filter_cases(gate, write("data.jsonl", DATA), **paths)
    assert rows_of("data.jsonl") == DATA


@pytest.mark.parametrize("setting", ["True", "False"])
def test_a_change_that_the_fingerprint_cannot_see_voids_it_too(write, setting):
    write("rule.txt", "output.endswith(f'is {answer}.')")
    write("gate.py", "def gate(output, answer): return eval(open('rule.txt').read())")
    gatewright.calibrate("gate.py:gate", sums(25), **LIMITS)
    assert gatewright.filter_cases("gate.py:gate", DATA, "first.jsonl").pass_rate.count == 1
    write("rule.txt", setting)
    assert "no longer gives the verdicts of calibrate-1" in refusal("gate.py:gate", DATA)[1]


def test_a_calibration_on_pairs_permits_no_filter():
    pairs = [{"winner": 1, "said": 1}, {"winner": 2, "said": 2}] * 50
    assert gatewright.calibrate("column:said", pairs, **LIMITS).status == "pass"
    assert "calibrated on pairs" in refusal("column:said", recorded(1, 1, 1, 1))[1]


def test_good_rows_with_no_verdict_are_expected_losses():
    rows = recorded(80, 0, 0, 100) + [{"label": "good", "said": None}] * 20
    gatewright.calibrate("column:said", rows, max_errors=0.3, **LIMITS)
    run = gatewright.filter_cases("column:said", rows, "kept.jsonl")
    assert run.settings["expected_loss"]["value"] == pytest.approx(20)


def test_only_its_own_earlier_output_is_replaced_unasked(gate, write):
    for _ in range(2):
        gatewright.filter_cases(gate, write("one.jsonl", DATA), "kept.jsonl")
    with pytest.raises(InputError, match="--overwrite"):
        gatewright.filter_cases(gate, write("two.jsonl", DATA[1:]), "kept.jsonl")
    assert rows_of("kept.jsonl") == DATA[:1]
    run = gatewright.filter_cases(gate, "two.jsonl", "kept.jsonl", overwrite=True)
    assert rows_of("kept.jsonl") == []
    assert any("keeps few" in note for note in run.result["notes"])


def test_a_pass_that_skipped_the_defects_does_not_hide_an_earlier_failure(cli, write):
    rows = [{**row, "output": row["reference"], "label": True} for row in sums(25)]
    rows += [{**row, "output": "No.", "label": False} for row in sums(25)]
    write("gate.py", "def gate(output): return {'pass': output != 'No.', 'cost': 0.5}")
    statuses = [
        gatewright.calibrate("gate.py:gate", rows, sample=n, **LIMITS).status for n in (9, 0)
    ]
    said = cli("filter", "gate.py:gate", write("d.jsonl", DATA), "--out", "k.jsonl").stderr
    assert statuses == ["fail", "pass"]
    assert "failed in calibrate-1" in said and "no planted defect" in said
    assert "cost about 1.50" in said


def test_a_rescued_row_sheds_its_old_verdict(gate):
    gatewright.filter_cases(gate, DATA, "kept.jsonl")
    gatewright.filter_cases(lambda output: True, "kept.rejects.jsonl", "back.jsonl", override="OK")
    assert rows_of("back.jsonl") == DATA[1:]


def test_parquet_keeps_its_types_and_its_order():
    columns = "range AS n, range % 3 = 0 AS said, DATE '2024-02-29' AS d, 1.10::DECIMAL(3, 2) AS x"
    duckdb.sql(f"SELECT {columns} FROM range(5000)").write_parquet(
        "data.parquet", row_group_size=2048
    )
    gatewright.filter_cases("column:said", "data.parquet", "kept.parquet", override="A test.")
    source, kept, aside = map(
        duckdb.read_parquet, ("data.parquet", "kept.parquet", "kept.rejects.parquet")
    )
    assert (kept.types, kept.fetchall()) == (source.types, source.fetchall()[::3])
    assert aside.fetchall() == [(*row, "reject", "") for row in source.fetchall() if not row[1]]
