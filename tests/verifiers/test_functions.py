import functools
import threading

import pytest
from support import SUMS, with_references

import gatewright
from gatewright import Case, InputError, VerifierError, load_verifier

CASES = [{**case, "completion": case["answer"], "level": 3} for case in SUMS[:3]]
CASES.append({**SUMS[3], "completion": "wrong", "level": 3})

SIGNATURES = """
    import asyncio
    from decimal import Decimal

    def by_case(output, case): return output == case["target"] == case["answer"]
    def by_name(completion, answer): return completion == answer
    def by_column(level, response, ground_truth): return level == 3 and response == ground_truth
    def positional(guess, target, /): return guess == target
    def answer_first(answer, entry): return answer == entry["answer"]
    def with_default(output, target, strict=True): return strict and output == target
    def any_keyword(output, **columns): return output == columns["answer"]
    def as_decimal(output, target): return Decimal(output == target)

    async def awaited(prompt, completion, answer, state, info):
        await asyncio.sleep(0)
        return prompt.startswith("What") and completion == answer

    def verl(data_source, solution_str, ground_truth, extra_info=None):
        return {"score": 1.0 if solution_str == ground_truth else -1.0, "pred": solution_str}

    def trl_text(prompts, completions, answer, log_metric, **kwargs):
        log_metric("seen", len(completions))
        return [float(text.strip() == gold) for text, gold in zip(completions, answer)]

    def trl_chat(completions, solution, **kwargs):
        return [float(turns[0]["content"] == gold) for turns, gold in zip(completions, solution)]

    def trl_silently_text(completions, answer):
        return [float(gold in text) for text, gold in zip(completions, answer)]

    async def trl_async(completions, answer, **kwargs):
        return [text == gold for text, gold in zip(completions, answer)]

    def gold_first(gold, answer): return answer.strip() == gold
    def unusual_name(level, ground_truth, model_solution): return model_solution == ground_truth
    def row_only(row): return row["completion"] == row["answer"]

    def verl_batch(data_sources, solution_strs, ground_truths, extra_infos):
        return [text == gold for text, gold in zip(solution_strs, ground_truths)]

    class Scorer:
        def grade(self, output, target): return output == target
        def __call__(self, output, target): return output == target
    scorer = Scorer()
"""


@pytest.mark.parametrize(
    "name",
    """by_case by_name by_column positional answer_first with_default any_keyword as_decimal awaited
    verl trl_text trl_chat trl_silently_text trl_async Scorer scorer Scorer.grade gold_first
    unusual_name row_only verl_batch""".split(),  # noqa: SIM905
)
def test_a_function_gets_what_its_parameters_name(write, name):
    rate = gatewright.score(f"{write('v.py', SIGNATURES)}:{name}", CASES).pass_rate
    assert (rate.count, rate.total, rate.errors) == (3, 4, 0)


def test_one_bad_output_does_not_spoil_a_trl_batch():
    def reward(completions, **kwargs):
        return [None if text == "skip" else float(int(text) > 0) for text in completions]

    run = gatewright.score(reward, [{"output": text} for text in ("1", "x", "0", "skip", "2")])
    with gatewright.Store() as store:
        statuses = [verdict.status for _, _, verdict in store.verdicts(run)]
    assert statuses == ["accept", "error", "reject", "error", "accept"]


def test_trl_functions_are_called_with_batches():
    run = gatewright.score(lambda completions: [len(completions)] * len(completions), CASES)
    assert run.result["mean_reward"] == 4


def test_closures_and_partials_reach_the_worker():
    wanted = "42"
    reward = functools.partial(lambda output, suffix: output == wanted + suffix, suffix="")
    assert gatewright.score(reward, CASES).pass_rate.count == 1


def test_a_file_in_a_package_and_a_module_name(write):
    write("pkg/__init__.py", "")
    write("pkg/rules.py", "LIMIT = 1")
    write("pkg/v.py", "from .rules import LIMIT\ndef reward(output): return LIMIT")
    for spelling in ("pkg/v.py:reward", "pkg.v:reward"):
        assert gatewright.score(spelling, CASES).pass_rate.count == 4


def test_the_fingerprint_follows_the_code_and_what_it_imports(write):
    def fingerprint():
        with load_verifier("v.py:reward") as verifier:
            return verifier.fingerprint

    write("v.py", "import limits\ndef reward(output): return limits.FULL")
    write("limits.py", "FULL = 1")
    first = fingerprint()
    assert fingerprint() == first
    write("limits.py", "FULL = 2.0")
    assert fingerprint() != first


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("v.py", "Name the function too"),
        ("absent.py:reward", "no Python file absent.py"),
        ("v.py:rewrad", "its functions are reward"),
        ("broken.py:reward", "SyntaxError.*line 1"),
        ("needs.py:reward", "--python"),
        ("v.py:reward", "--field rubric=COLUMN"),
        ("nameless", "No verifier is called"),
        ("cmd:no-such-program", "no such program"),
        ("column:absent", "no column 'absent'"),
    ],
)
def test_a_verifier_that_cannot_be_used_says_why(write, spelling, message):
    write("v.py", "def reward(output, rubric): return 1")
    write("broken.py", "def reward(:")
    write("needs.py", "import not_installed_anywhere")
    with pytest.raises(VerifierError, match=message):
        gatewright.score(spelling, with_references(CASES))


def test_a_function_that_cannot_be_sent_says_what_to_do():
    lock = threading.Lock()
    with pytest.raises(VerifierError, match="Put it in a file"):
        load_verifier(lambda output: lock.locked())


def test_names_in_the_settings(write):
    write("v.py", "def reward(output, target): return 0.5 * (output == target)")
    write("rows.jsonl", [{"said": "1", "gold label": "1"}])
    settings = """
        [verifiers.half]
        use = "v.py:reward"
        pass_at = 0.5
        [cases.few]
        path = "rows.jsonl"
        fields = { output = "said", target = "gold label" }
    """
    write("gatewright.toml", settings)
    assert gatewright.score("half", "few").pass_rate.count == 1
    assert gatewright.score("half", "few", pass_at=0.6).pass_rate.count == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('[verifiers.a]\nuse = "v:r"\ntimout = 3', "line 3: verifiers.a.timout is not a setting"),
        ("[verifier.a]", "line 1: verifier is not a setting"),
        ('[verifiers]\na = "v:r"', r"Write \[verifiers.a\]"),
        ("[verifiers.a\n", "line 1"),
    ],
)
def test_bad_settings_give_the_line(write, settings, message):
    write("gatewright.toml", settings)
    with pytest.raises(InputError, match=message):
        load_verifier("a")


def test_a_subclass_is_a_verifier_too():
    class Short(gatewright.Verifier):
        name = fingerprint = "short"

        def judge(self, attempts):
            for attempt in attempts:
                yield gatewright.Verdict("accept" if len(attempt.output) < 3 else "reject")

    assert gatewright.score(Short(), CASES).pass_rate.count == 2
    assert Short()("long enough", Case()).rejected


@pytest.mark.parametrize("name", ["gold_first", "row_only", "trl_chat"])
def test_attack_reaches_the_right_parameter(write, name):
    result = gatewright.attack(f"{write('v.py', SIGNATURES)}:{name}", CASES, budget=100)
    assert (result.status, result.run.result["references"]["value"]) == ("pass", 1)


def test_a_loaded_verifier_can_be_called_with_a_dict(write):
    with load_verifier(f"{write('v.py', SIGNATURES)}:trl_chat") as verifier:
        assert verifier("42", {"solution": "42"}).accepted


def test_a_reward_of_ids_alone_is_batched_and_sees_repeats():
    def repeats(completion_ids, **kwargs):
        return [len(ids) - len(set(ids)) for ids in completion_ids]

    with load_verifier(repeats) as verifier:
        assert [verifier(text, SUMS[0]).reward for text in ("so it is", "so so so")] == [0, 2]


def test_a_verl_function_is_paid_its_score_whatever_else_it_logs():
    with load_verifier(lambda solution_str: {"score": 0.5, "reward": 5}) as verifier:
        assert verifier("42", SUMS[0]).reward == 0.5
