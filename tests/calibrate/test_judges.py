import re

import pytest
from scripted import scripted_server
from support import recorded, sums

import gatewright
from gatewright import InputError, Judge, Model

WORDS = {"answers": {"pass": "Yes", "fail": "No"}}
LIMITS = {"max_false_alarms": 0.3, "max_misses": 0.3}


@pytest.fixture
def server():
    """A scripted judge that takes the reference word for word, and nothing else."""

    def script(prompt):
        output = re.search(r"(?s)<output-\w+>\n(.*)\n</output-", prompt)[1]
        return "Yes" if prompt.startswith(f"{output}|") else "No"

    with scripted_server(script) as server:
        yield server


def judge(server, prompt="{reference}|{output}", **options):
    return Judge(Model("scripted", url=server.url, **options), prompt, **WORDS)


def test_a_reference_compared_with_itself_cannot_pass_a_judge(server):
    found = gatewright.calibrate(judge(server), sums(12), **LIMITS)
    assert (found.false_alarms.count, found.status) == (0, "inconclusive")
    reworded = [{**row, "output": f"It makes {row['answer']}."} for row in sums(12)]
    found = gatewright.calibrate(judge(server), sums(12), controls=reworded, sample=0, **LIMITS)
    assert found.status == "fail"


def test_a_prompt_that_shows_the_label_is_refused(server):
    with pytest.raises(InputError, match="shows it the label"):
        gatewright.calibrate(judge(server, "{label} {output}"), recorded(1, 1, 1, 1))
    assert server.requests == []


def test_a_model_without_prices_is_not_the_free_design(server):
    priced = judge(server, input_price=1, output_price=1)
    with pytest.raises(InputError, match="would count as free"):
        gatewright.calibrate(priced, sums(3), designs=[judge(server)])


@pytest.mark.parametrize(("temperature", "is_idle"), [(0, True), (0.7, False)])
def test_a_vote_of_identical_requests_is_called_one_opinion(server, temperature, is_idle):
    vote = gatewright.combine(vote=[judge(server, temperature=temperature)] * 3)
    notes = gatewright.calibrate(vote, sums(2), sample=0).run.result["notes"]
    assert any("one opinion" in note for note in notes) == is_idle


def test_a_rating_judge_gets_a_threshold_that_it_can_then_use(write):
    rows = [{"output": f"worth {at % 10 + 1}", "label": at % 10 >= 4} for at in range(80)]
    with scripted_server(
        lambda prompt: "Rating: " + re.search(r"worth (\d+)", prompt)[1]
    ) as server:
        model = f'model = "scripted", url = "{server.url}", omit = ["temperature"]'
        rater = 'model = "m", prompt = "{output}", scale = [1, 10], pass_at = 9'
        write("gatewright.toml", f"models.m = {{ {model} }}\nverifiers.r = {{ {rater} }}")
        first = gatewright.calibrate("r", rows, sample=0, **LIMITS)
        bar = first.run.result["choice"]["recommended"]["pass_at"]
        second = gatewright.calibrate("r", rows, sample=0, pass_at=bar, **LIMITS)
        kept = gatewright.filter_cases("r", rows, "kept.jsonl", pass_at=bar).pass_rate
    assert (first.status, bar, second.status, kept.count) == ("fail", 4.5, "pass", 48)
    assert "temperature" not in server.requests[0]
