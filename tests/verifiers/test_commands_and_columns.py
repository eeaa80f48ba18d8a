import shlex
import sys
from pathlib import Path

import pytest

import gatewright
from gatewright import Attempt, Case, InputError, VerifierError, load_verifier
from gatewright.verifiers import command as command_module

PROGRAM = """
    import json, sys, time
    print("starting up")
    print(json.dumps({"level": "info", "message": "ready"}))
    for line in sys.stdin:
        request = json.loads(line)
        output = request["output"]
        if output == "die": sys.exit("cannot go on")
        if output == "stall": time.sleep(60)
        right = output == request["case"]["target"] == request["target"]
        print(json.dumps({"pass": right, "reason": "compared"}))
        if output == "last": break
"""


@pytest.fixture
def statuses(write):
    command = f"cmd:{shlex.quote(sys.executable)} {write('grader.py', PROGRAM)}"

    def statuses(*outputs):
        with load_verifier(command, timeout=1) as verifier:
            attempts = [Attempt(Case(target="7"), output) for output in outputs]
            return [verdict.fault or verdict.status for verdict in verifier.judge(attempts)]

    return statuses


def test_a_command_that_dies_or_stalls_is_started_again(statuses):
    expected = ["accept", "exited", "reject", "timeout", "accept"]
    assert statuses("7", "die", "8", "stall", "7") == expected


def test_a_command_may_answer_once_and_exit(statuses):
    assert statuses("last", "last", "7") == ["reject", "reject", "accept"]


def test_outputs_never_reach_the_shell(statuses):
    assert statuses("$(touch made); `touch made`\n") == ["reject"]
    assert not Path("made").exists()


def scored(write, source, **options):
    command = f"cmd:{shlex.quote(sys.executable)} {write('grader.py', source)}"
    return gatewright.score(command, [{"output": "1"}] * 4, timeout=1, **options)


def test_a_stray_score_never_shifts_the_verdicts(write):
    source = "import sys, time\nprint(0)\nfor line in sys.stdin: time.sleep(0.005); print(1)"
    assert scored(write, source).pass_rate.errors == 4


def test_a_command_that_answers_at_the_end_of_its_input(write, monkeypatch):
    monkeypatch.setattr(command_module, "_FIRST_REPLY_SECONDS", 0)
    source = "import sys\nfor line in sys.stdin.readlines(): print(1)"
    assert scored(write, source).pass_rate.count == 4


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import not_installed_anywhere", "ends before any input.*not_installed_anywhere"),
        ("import sys\nfor line in sys.stdin: print(True)", "printed 'True', which is no score"),
    ],
)
def test_a_command_that_never_answers_is_refused(write, monkeypatch, source, message):
    monkeypatch.setattr(command_module, "_FIRST_REPLY_SECONDS", 0)
    with pytest.raises(VerifierError, match=message):
        scored(write, source)


def test_recorded_verdicts_in_any_spelling(write):
    cells = ["TRUE", "yes", "1", "Pass", "false", "0", "0.5", "", "n/a"]
    write("rows.csv", "id,Judge\n" + "".join(f"{at},{cell}\n" for at, cell in enumerate(cells)))
    rate = gatewright.score("column:judge", "rows.csv").pass_rate
    assert (rate.count, rate.total, rate.errors) == (4, 7, 2)
    assert gatewright.score("column:judge", "rows.csv", pass_at=0.5).pass_rate.count == 5


def test_recorded_verdicts_cannot_be_attacked():
    with pytest.raises(InputError, match="cannot judge new outputs"):
        gatewright.attack("column:judge", [{"judge": True}])
