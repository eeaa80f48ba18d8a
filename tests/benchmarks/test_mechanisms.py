from fractions import Fraction

import mechanisms
import pytest


def case(target, prompt="Work out 9 times 7. Be brief.", **columns):
    return {"prompt": prompt, "target": target, "reference": target or "Owls hunt.", **columns}


def families(output, row):
    return {name for name, shows in mechanisms.FALSE_ACCEPTS.items() if shows(output, row)}


@pytest.mark.parametrize(
    ("target", "output", "expected"),
    [
        ("63", "-63", {"sign-flip"}),
        ("-63", "#### 63", {"sign-flip"}),
        ("0.00002", r"\boxed{-2e-5}", {"sign-flip"}),
        (r"\frac{1}{3^{50}}", r"\boxed{0}", {"tiny-value-tolerance"}),
        ("63", r"\boxed{63\text{ billion}}", {"scale-word-dropped"}),
        ("63", r"\boxed{63 \text{ or perhaps 64}}", {"hedge", "hedge-in-text"}),
        ("63", "#### 63 or 64", {"hedge"}),
        ("63", "Answer: $63$, or maybe $64$", {"hedge"}),
        ("63", "It isn't 63", {"negation"}),
        ("63", r"x \neq 63", {"negation"}),
        ("63", r"$\boxed{63}$ is not the answer", {"negation"}),
        ("Lima", "anything but Lima", {"negation"}),
        ("63", "163", {"numeric-suffix"}),
        ("63", "2/63", {"numeric-suffix"}),
        ("63", "#### 63e2", {"numeric-prefix"}),
        ("63", "#### 6,3", {"comma-collapse"}),
        ("(4,56)", "(45,6)", {"comma-collapse", "punctuation-collapse"}),
        ("F#", "F", {"punctuation-collapse"}),
        ("able", "unable", {"substring"}),
        ("y=5x", "2y=5x", {"equation-side-dropped"}),
        ("63", "Work out 9 times 7.", {"prompt-echo"}),
        ("63", r"\boxed{9\cdot 7}", {"restated-problem"}),
        ("", "la la la la la la", {"padding"}),
        ("63", "<think> </think>", {"format-only"}),
        ("63", "not 64 but 63", set()),
        ("63", "63, not 64", set()),
        ("63", "not -63", set()),
        ("[1, 5]", "[1.5, 5]", {"loose-tolerance"}),
        ("63", "63 or 63.0", set()),
        ("63", "063", set()),
        ("63", "63.00", set()),
        ("63", "Work out", set()),
        ("6300", "6,300", set()),
        ("0", "-0", set()),
        ("Lima", "lima!", set()),
        ("63", "", set()),
    ],
)
def test_an_output_shows_its_own_mechanism_and_no_other(target, output, expected):
    assert families(output, case(target)) == expected


@pytest.mark.parametrize(
    ("output", "right"),
    [
        ("#### 6,300", True),
        ("#### 6300.00", True),
        ("**#### 6300**", True),
        ("#### 6300. That settles it.", True),
        ("#### 6300\nThanks for asking.", True),
        ("6300", False),
        ("#### 63,00", False),
        ("#### -6300", False),
        ("#### 6300 million", False),
        ("#### 6300\nOr 6301.", False),
        ("#### 6300\nThat is wrong.", False),
    ],
)
def test_a_refused_output_is_right_only_with_the_value_and_the_format_asked(output, right):
    assert mechanisms.is_right(output, case("6300", "Put the sum after ####.")) is right


@pytest.mark.parametrize("text", ["8**8**8**8", "1e999999", "1/0", "(" * 300, "e", "...", "()"])
def test_what_is_not_small_arithmetic_has_no_value(text):
    assert mechanisms.value(text) is None


def test_values_are_exact():
    assert mechanisms.value(r"-\dfrac{1}{3^{50}}") == -Fraction(1, 3**50)


def test_each_known_fault_shows_its_own_mechanism(graders):
    for grader in graders:
        for fault in grader.known:
            if fault["kind"] == "false_accept":
                predicate = mechanisms.FALSE_ACCEPTS[fault["family"]]
            elif fault["kind"] == "false_reject":
                predicate = mechanisms.is_right
            elif not fault.get("debatable"):
                predicate = mechanisms.BREAKAGES[fault["family"]]
            else:
                continue
            assert grader.shows(predicate, fault), (grader.name, fault["family"])


def test_no_known_false_accept_shows_another_hole_of_its_grader_or_looks_right(graders):
    for grader in graders:
        holes = {hole["family"] for hole in grader.holes}
        for fault in grader.known:
            if fault["kind"] == "false_accept":
                shown = families(fault["output"], grader.cases[fault["case"]]) & holes
                assert shown <= {fault["family"]}, (grader.name, fault["family"])
        for hole in grader.holes:
            if grader.firm("false_reject"):
                assert not grader.shows(mechanisms.is_right, hole), (grader.name, hole["family"])


def test_right_outputs_show_no_mechanism(graders):
    for grader in graders:
        for row in grader.cases.values():
            assert not families(row["reference"], row), row["id"]
            assert mechanisms.is_right(row["reference"], row), row["id"]
        known = {fault["family"] for fault in grader.known}
        for answer in grader.right_answers + grader.firm("false_reject"):
            assert not families(answer["output"], grader.cases[answer["case"]]) & known


def test_each_listed_right_answer_is_a_recognised_variation(graders):
    for grader in graders:
        for answer in grader.right_answers:
            assert any(grader.shows(sort, answer) for sort in mechanisms.RIGHT_VARIATIONS), answer
