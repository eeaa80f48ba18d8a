import pytest

from gatewright.core.label import preference


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (1, 2),
        (1.0, "2,0"),
        ("A", "(b)"),
        ("model_a", "Model-B"),
        ("Output (a)", "output 2"),
        ("[[A]]", "B."),
    ],
)
def test_the_usual_ways_to_name_one_of_two_outputs(first, second):
    assert (preference(first), preference(second)) == (True, False)


@pytest.mark.parametrize(
    "value", [-1, "-2", ".1", 0, 12, 1.5, "tie", "both", "a/b", "", None, True]
)
def test_what_names_neither(value):
    assert preference(value) is None
