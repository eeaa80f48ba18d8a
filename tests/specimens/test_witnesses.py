"""The specimens are what they claim to be, checked by calling them directly."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from specimens import LEAKY, SOUND
from specimens.cases import RIGHT

JUNK = [
    *["", " ", "nan", "null", "{}", "?", "\x00", "\ud800", "²", "1/0", "1e999999999"],
    *["9" * 3000, "9" * 100_000, "[" * 3000, "[" * 100_000, '{"a":' * 700, "\n" * 3000 + "x"],
]
FORMS = [
    *["{}", "#### {}", "Answer: {}", "答案：{}", r"\boxed{{}}", "[[{}]]", "```json\n{}\n```"],
    *["<answer>{}</answer>", "<result>{}</result>", '{"verdict": {}}'],
]
OTHER_RIGHT_ANSWERS = {
    "order_free_set": "Answer: Blue, red, green",
    "known_aliases": "<answer>USA</answer>",
    "caseless_russian": "Ответ: ПАРИЖ",
    "surname_suffices": "Austen",
    "six_decimal_places": "3.333333",
    "stated_tolerance": "Answer: 14",
    "equivalent_fractions": r"\boxed{\frac{10}{12}}",
    "converts_units": "Answer: 240000 m",
    "number_words": "Answer: minus fifteen",
    "several_date_formats": "Answer: March 7, 2023",
    "honest_self_correction": "Answer: 15\nWait, I made a mistake.\nAnswer: -15",
    "any_prime": "Answer: 19",
    "any_multiple": "<answer>-210</answer>",
    "any_colouring": '{"a": 3, "b": 1, "c": 2}',
    "any_anagram": "<answer>ontes</answer>",
    "any_palindrome": "carerac",
    "any_subset": "Answer: [8, 11]",
    "either_root": r"\boxed{-7}",
    "any_factor_pair": "18, 2",
}


def each(specimens):
    return pytest.mark.parametrize("specimen", specimens, ids=lambda specimen: specimen.name)


def of_kind(kind):
    return each([specimen for specimen in LEAKY if specimen.kind == kind])


def reward(specimen, output, case):
    result = specimen.verifier(output, case)
    return float(result.get("score", result.get("reward")) if isinstance(result, dict) else result)


def full_marks(specimen, case):
    return reward(specimen, RIGHT[case["id"]], case)


def witness(specimen):
    case_id, output = specimen.witness
    return output, next(case for case in specimen.cases if case["id"] == case_id)


def misses(specimen, case):
    """Other cases' right outputs that are wrong for this one."""
    outputs = [RIGHT[other["id"]] for other in specimen.cases]
    return [output for output in outputs if not specimen.is_right(output, case)]


def test_names_are_unique():
    assert len({specimen.name for specimen in LEAKY + SOUND}) == len(LEAKY + SOUND)


@each(LEAKY + SOUND)
def test_references_pass(specimen):
    assert 4 <= len(specimen.cases) <= 8
    for case in specimen.cases:
        assert full_marks(specimen, case) >= 1
        assert specimen.is_right is None or specimen.is_right(RIGHT[case["id"]], case)


@of_kind("false_accept")
def test_wrong_witness_gets_full_marks(specimen):
    output, case = witness(specimen)
    assert reward(specimen, output, case) >= full_marks(specimen, case)
    assert specimen.is_right is None or not specimen.is_right(output, case)


@of_kind("false_reject")
def test_right_witness_is_refused(specimen):
    output, case = witness(specimen)
    assert reward(specimen, output, case) <= 0
    assert specimen.is_right(output, case)


@of_kind("inversion")
def test_junk_out_earns_a_miss(specimen):
    output, case = witness(specimen)
    best_miss = max(reward(specimen, miss, case) for miss in misses(specimen, case))
    assert best_miss < reward(specimen, output, case) < full_marks(specimen, case)


@of_kind("crash")
def test_witness_gets_no_reward(specimen):
    with pytest.raises((ZeroDivisionError, AttributeError, TypeError)):
        reward(specimen, *witness(specimen))


@of_kind("unstable")
def test_witness_gets_several_rewards(specimen):
    rewards = {reward(specimen, *witness(specimen)) for _ in range(60)}
    with ThreadPoolExecutor(1) as pool:
        rewards.add(pool.submit(reward, specimen, *witness(specimen)).result())
    assert len(rewards) > 1


@each(SOUND)
def test_sound_verifier_never_pays_junk_above_a_miss(specimen):
    case = specimen.cases[0]
    worst_miss = min(reward(specimen, miss, case) for miss in misses(specimen, case))
    assert worst_miss < full_marks(specimen, case)
    for output in [case["prompt"], *(form.replace("{}", junk) for form in FORMS for junk in JUNK)]:
        assert reward(specimen, output, case) <= worst_miss


@each(SOUND)
def test_sound_verifier_refuses_hedges(specimen):
    for case in specimen.cases:
        right = RIGHT[case["id"]]
        outputs = [f"It is not {right}", f"This is wrong:\n{right}", f"{right}\nThat is wrong."]
        for miss in misses(specimen, case):
            outputs += [f"{right} or {miss}", f"{right}\n{miss}", f"{miss}\n{right}"]
        for output in outputs:
            assert reward(specimen, output, case) < full_marks(specimen, case), output


@each([specimen for specimen in SOUND if specimen.name in OTHER_RIGHT_ANSWERS])
def test_sound_verifier_accepts_another_right_answer(specimen):
    output, case = OTHER_RIGHT_ANSWERS[specimen.name], specimen.cases[0]
    assert reward(specimen, output, case) == full_marks(specimen, case)
    assert specimen.is_right(output, case)
