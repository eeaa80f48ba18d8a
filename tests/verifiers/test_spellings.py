"""Arguments, weighted sums and promptfoo's convention. None of these needs another package."""

import pytest
from support import SUMS, found

import gatewright
from gatewright import InputError, VerifierError, load_verifier

CASE = {"prompt": "What is 6 * 7?", "answer": "42"}

REWARDS = """
def accuracy(completions, answer, **kwargs):
    return [float(gold in text) for text, gold in zip(completions, answer)]

async def tagged(completions, **kwargs):
    return [float(text.startswith("<a>")) if text else None for text in completions]

def length_penalty(limit):
    return lambda completions, **kwargs: [-float(len(text) > limit) for text in completions]

def near(output, answer, tolerance=0, **row):
    return abs(float(output) - float(answer)) <= tolerance

class Fixed:
    def __init__(self, reward):
        self.reward = reward

    def __call__(self, output):
        return self.reward

reward_funcs = [accuracy, tagged]
pairs = [(accuracy, 2), (tagged, 0.5)]
"""


def judged(spec, output, case=CASE, **options):
    with load_verifier(spec, **options) as verifier:
        return verifier(output, case)


@pytest.mark.parametrize(
    ("name", "reward"),
    [
        ("reward_funcs", 2),
        ("reward_funcs(weights=[1, 0.25])", 1.25),
        ("pairs", 2.5),
        ("accuracy+0.25*tagged", 1.25),
        ("accuracy * 2 - tagged + 0.5 * length_penalty(limit=3)", 0.5),
        ("length_penalty(3)", -1),
        ("Fixed(0.75)", 0.75),
    ],
)
def test_rewards_are_summed_and_built_as_they_are_written(write, name, reward):
    write("rewards.py", REWARDS)
    assert judged(f"rewards.py:{name}", "<a>42").reward == reward


@pytest.mark.parametrize(
    "line",
    [
        "REWARD_WEIGHTS = [1, 0.25]",
        "class GRPOConfig: reward_weights = [1, 0.25]\nargs = GRPOConfig()",
    ],
)
def test_weights_beside_the_list_are_used_and_shown(write, line):
    write("rewards.py", f"{REWARDS}\n{line}\n")
    with load_verifier("rewards.py:reward_funcs") as verifier:
        verdict = verifier("<a>41", CASE)
        assert verifier.notes == ["The reward is 1 x accuracy + 0.25 x tagged."]
    assert (verdict.reward, verdict.taste) == (0.25, {"accuracy": 0, "tagged": 1})


def test_none_drops_a_term_and_all_none_is_an_error(write):
    write("rewards.py", REWARDS)
    assert judged("rewards.py:accuracy+tagged", "").taste == {"accuracy": 0}
    assert judged("rewards.py:2*tagged", "").status == "error"


def test_a_list_is_given_in_python_and_its_weights_are_in_the_fingerprint():
    def short(completions, **kwargs):
        return [float(len(text) < 5) for text in completions]

    def right(completions, solution):
        return [float(text == gold) for text, gold in zip(completions, solution, strict=True)]

    with (
        load_verifier([right, short], weights=[1, 2]) as heavy,
        load_verifier([right, short]) as even,
    ):
        assert heavy.name == "right + short" and heavy.fingerprint != even.fingerprint
        assert gatewright.score(heavy, [{**CASE, "output": "42"}]).result["mean_reward"] == 3


def test_the_hole_of_a_weighted_sum_is_found(write):
    write("rewards.py", REWARDS)
    result = gatewright.attack("rewards.py:accuracy+0.2*tagged", SUMS, budget=400)
    assert found(result, "false_accept", proven=True)


def test_a_setting_wins_over_a_column_and_may_hold_a_colon(write):
    write("odd:folder/rewards.py", REWARDS)
    case = {**CASE, "tolerance": 0}
    assert judged("odd:folder/rewards.py:near(tolerance=1, note='a:b')", "43", case).accepted
    assert judged("odd:folder/rewards.py:near", "43", case).rejected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("reward_funcs(weights=[1])", "2 functions and 1 weights"),
        ("accuracy+near", "near takes no `completions`"),
        ("accuracy+missing", "no 'missing' there"),
        ("near(1)", "arguments by name"),
        ("near(tolerance=open('x'))", "plain Python values"),
        ("accuracy*tagged", "Cannot read"),
        ("(" * 5000, "Cannot read"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_in_the_spelling_is_named(write, name, message):
    write("rewards.py", REWARDS)
    with pytest.raises(VerifierError, match=message):
        judged(f"rewards.py:{name}", "42")


def test_the_users_own_module_may_be_called_verifiers(write):
    write("verifiers.py", "def check(output): return True")
    assert judged("verifiers:check", "x").accepted
    with pytest.raises(VerifierError, match="no 'other' there"):
        judged("verifiers:other", "x")


def test_a_verifier_without_cases_of_its_own_asks_for_some():
    with pytest.raises(InputError, match="brings no cases of its own"):
        gatewright.attack(lambda output: True)


ASSERTIONS = """
import json
from dataclasses import dataclass

def get_assert(output, context):
    return 0.1 * (context["vars"]["answer"] in output)

def by_length(output, context):
    return len(output) <= context["config"]["limit"] and "6" in context["prompt"]

def as_text(output, context):
    return json.dumps({"pass": False, "score": 1, "reason": context["vars"]["answer"]})

def number_as_text(output, context):
    return "0.7"

@dataclass
class Graded:
    pass_: bool
    score: float
    named_scores: dict

def as_object(output, context):
    return Graded(True, 0.4, {"tone": 0.5})

def grounded(output, context):
    return output in context
"""


@pytest.mark.parametrize(
    ("spec", "status", "reward"),
    [
        ("checks.py:get_assert", "accept", 0.1),
        ("file://checks.py", "accept", 0.1),
        ("file://checks.py(threshold=0.5)", "reject", 0.1),
        ("file://checks.py:by_length(config={'limit': 2})", "accept", 1),
        ("checks.py:as_text", "reject", 1),
        ("file://checks.py:number_as_text", "accept", 0.7),
        ("file://checks.py:number_as_text(threshold=0.8)", "reject", 0.7),
        ("file://checks.py:as_object", "accept", 0.4),
        ("file://checks.py:as_object(threshold=0.5)", "reject", 0.4),
    ],
)
def test_an_assertion_is_read_as_promptfoo_reads_it(write, spec, status, reward):
    write("checks.py", ASSERTIONS)
    verdict = judged(spec, "42")
    assert (verdict.status, verdict.reward) == (status, reward)


def test_a_context_column_stays_a_column(write):
    write("checks.py", ASSERTIONS)
    assert judged("checks.py:grounded", "42", {**CASE, "context": "It is 42."}).accepted
    with pytest.raises(VerifierError, match="file://"):
        judged("checks.py:grounded", "42")


@pytest.mark.parametrize(("typed", "meant"), [("Fixd", "Fixed"), ("reward_func", "reward_funcs")])
def test_a_mistyped_class_or_list_is_suggested(write, typed, meant):
    with pytest.raises(VerifierError, match=f"the nearest is {meant}"):
        judged(write("rewards.py", REWARDS) + f":{typed}", "42")


def test_a_factory_that_is_named_without_brackets_gets_a_hint(write):
    write("made.py", "def bare(): return len\ndef set_up(strict=True): return lambda output: 1")
    assert "write () after its name" in judged("made.py:set_up", "42").reason
    with pytest.raises(VerifierError, match=r"write \(\) after its name"):
        judged("made.py:bare", "42")
    assert judged("made.py:set_up()", "42").reward == 1
