import json
import re
from pathlib import Path

import pytest
from scripted import scripted_server
from support import recorded

RATE = {"count", "total", "errors", "value", "low", "high"}


@pytest.mark.parametrize(
    ("cells", "flags", "status"),
    [
        ((80, 0, 0, 80), ["--max-false-alarms", "5%", "--max-misses", "0.05"], 0),
        ((80, 0, 0, 80), [], 0),
        ((80, 0, 80, 0), [], 1),
        ((8, 0, 0, 8), ["--max-misses", "5%"], 3),
    ],
)
def test_json_and_exit_status(cli, write, cells, flags, status):
    done = cli("calibrate", "column:said", write("rows.jsonl", recorded(*cells)), *flags, "--json")
    assert done.returncode == status
    assert [set(done.json[name]) for name in ("false_alarms", "misses", "planted", "flips")] == [
        RATE
    ] * 4


def test_the_command_that_the_report_suggests_lists_the_cases(cli, write):
    shown = cli("calibrate", "column:said", write("rows.jsonl", recorded(5, 3, 0, 5))).stdout
    arguments = re.search(r"See the cases: gatewright (.*)", shown)[1].split()
    assert re.findall(r"case (r\d)", cli(*arguments).stdout) == ["r5", "r6", "r7"]
    assert len(cli(*arguments, "--json").json["cases"]) == 3
    assert "Try false_alarms" in cli("report", "--cases", "alarms").stderr


def test_no_output_is_written_over_an_input(cli, write):
    before = Path(write("rows.jsonl", recorded(1, 1, 1, 1))).read_text()
    for flag in ("--out", "--save-known"):
        assert cli("calibrate", "column:said", "rows.jsonl", flag, "rows.jsonl").returncode == 2
    assert Path("rows.jsonl").read_text() == before


def test_the_judge_recipe_runs_as_written(cli):
    command = cli("init", "judge", "--json").json["next"].split()[1:]
    reply = json.dumps({"reason": "No.", "correct": False, "failure": "hedged", "clear": 2})
    with scripted_server(lambda prompt: reply) as server:
        settings = Path("gatewright.toml")
        settings.write_text(re.sub(r"http://[^\"]+", server.url, settings.read_text()))
        done = cli(*command, "--json")
    assert (done.returncode, done.json["false_alarms"]["value"]) == (1, 1)
    assert [each["reason"] for each in done.json["reasons"]] == ["correct", "hedged"]
    assert done.json["taste"] == {"clear": 2}
