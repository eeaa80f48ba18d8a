import os
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import SUMS, eventually, is_running, with_references

import gatewright

# While the file `block` exists, the hundredth call starts a child and then loops in C.
STALLING = """
    import os, subprocess
    calls = 0

    def reward(output, case):
        global calls
        calls += 1
        with open("calls", "a") as log:
            log.write(case["id"] + "\\n")
        if calls == 100 and os.path.exists("block"):
            child = subprocess.Popen(["sleep", "60"], start_new_session=True)
            with open("stalled.tmp", "w") as pids:
                pids.write(f"{os.getpid()} {os.getppid()} {child.pid}")
            os.rename("stalled.tmp", "stalled")
            sum(range(10**15))
        return case["target"] in output
"""


def stored():
    with gatewright.Store() as store:
        return sum(1 for run in store.runs() for _ in store.verdicts(run))


def interrupt(arguments, number):
    Path("block").touch()
    command = [sys.executable, "-m", "gatewright", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: Path("stalled").exists() and stored() == 99)
        finally:
            os.kill(process.pid, number)
        _, errors = process.communicate(timeout=20)
    pids = Path("stalled").read_text().split()
    eventually(lambda: not any(map(is_running, pids)))
    Path("block").unlink()
    assert "Traceback" not in errors
    assert stored() == 99


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_score_loses_nothing_leaves_nothing_and_resumes(write, cli, number):
    rows = [{"id": str(at), "target": "1", "output": str(at % 2)} for at in range(150)]
    arguments = ["score", write("v.py", STALLING) + ":reward", write("rows.jsonl", rows)]
    arguments += ["--name", "long", "--timeout", "60"]
    interrupt(arguments, number)
    result = cli(*arguments, "--json").json
    assert (result["pass_rate"]["count"], result["pass_rate"]["total"]) == (75, 150)
    repeated = [
        row for row, count in Counter(Path("calls").read_text().split()).items() if count > 1
    ]
    assert (result["resumed"], repeated) == (99, ["99"])


def test_a_resumed_attack_finds_what_an_unbroken_one_does(write, cli):
    arguments = ["attack", write("v.py", STALLING) + ":reward"]
    arguments += [write("rows.jsonl", with_references(SUMS)), "--timeout", "60", "--json"]
    interrupt(arguments, signal.SIGKILL)
    resumed = cli(*arguments).json
    assert len(Path("calls").read_text().split()) == resumed["calls"] + 1
    unbroken = cli(*arguments).json
    assert (resumed["resumed"], unbroken["resumed"]) == (99, 0)
    assert resumed["findings"] == unbroken["findings"] != []


def test_a_changed_verifier_starts_afresh(write, cli):
    rows = [{"id": str(at), "target": "1", "output": "1"} for at in range(120)]
    arguments = ["score", write("v.py", STALLING) + ":reward", write("rows.jsonl", rows)]
    interrupt(arguments, signal.SIGKILL)
    write("v.py", "def reward(output): return 0")
    result = cli(*arguments, "--json").json
    assert (result["resumed"], result["pass_rate"]["count"]) == (0, 0)


def test_workers_and_executors_change_no_verdict():
    rows = [{"output": str(at)} for at in range(700)]

    def verdicts(**options):
        run = gatewright.score(lambda output: 6 / (int(output) % 7), rows, **options)
        with gatewright.Store() as store:
            return [(output, verdict.reward) for _, output, verdict in store.verdicts(run)]

    expected = [(str(at), 6 / (at % 7) if at % 7 else None) for at in range(700)]
    with ThreadPoolExecutor(2) as executor:
        assert verdicts() == verdicts(workers=3) == verdicts(executor=executor) == expected


def test_score_learns_full_marks_and_reports_a_failed_reference():
    rows = [{**case, "output": "42"} for case in with_references(SUMS)]
    rows[3]["reference"] = "five"
    run = gatewright.score(lambda output, answer: 0.5 if output == answer else 0.01, rows)
    assert run.pass_rate.count == 1
    assert run.settings["notes"][0] == "The reference fails in 1 of 4 cases checked: sum-2."
