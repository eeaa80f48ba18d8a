import itertools
import threading
import time

import pytest

import gatewright
from gatewright import Case, Verdict, Verifier, VerifierError, combine

VERDICTS = {
    "+": Verdict("accept", 7.0, taste={"style": 4}, cost=1, tokens=(10, 1)),
    "-": Verdict("reject", 0.0, ("typo",), {"style": 2}, 1, explanation="It has a typo."),
    "e": Verdict.error("timeout", "no reply"),
}
SIGNS = {"accept": "+", "reject": "-", "error": "e"}


class Scripted(Verifier):
    fingerprint = "scripted"

    def __init__(self, sign):
        self.name, self.seen = sign, []

    def judge(self, attempts):
        self.seen += attempts
        return (VERDICTS[self.name] for _ in attempts)


def outcome(verifier, parts):
    """The verdict, and which parts were asked."""
    verdict = verifier("text", Case())
    return SIGNS[verdict.status], "".join(part.name * len(part.seen) for part in parts)


@pytest.mark.parametrize(
    ("signs", "expected"),
    [("++", ("+", "++")), ("+-+", ("-", "+-")), ("e+", ("e", "e+")), ("e-", ("-", "e-"))],
)
def test_all_of(signs, expected):
    parts = list(map(Scripted, signs))
    assert outcome(combine(all_of=parts), parts) == expected


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5])
def test_a_vote_stands_only_if_no_way_of_filling_in_its_errors_changes_it(size):
    for signs in itertools.product("+-e", repeat=size):
        filled = itertools.product(*(sign.replace("e", "+-") for sign in signs))
        margins = [each.count("+") - each.count("-") for each in filled]
        expected = "+" if min(margins) > 0 else "-" if max(margins) < 0 else "e"
        assert outcome(combine(vote=list(map(Scripted, signs))), [])[0] == expected


def test_a_vote_sums_what_its_voters_spent_and_can_have_another_bar():
    parts = list(map(Scripted, "++-"))
    verdict = combine(vote=parts)("text", Case())
    assert (verdict.reward, verdict.cost, verdict.tokens) == (pytest.approx(2 / 3), 3, (20, 2))
    assert verdict.taste == {"style": pytest.approx(10 / 3)}
    assert [part.seen[0].order for part in parts] == [0, 1, 2]
    assert combine(vote=parts, pass_at=1)("text", Case()).reasons == ("typo",)


@pytest.mark.parametrize(
    ("signs", "expected"),
    [
        ("++-", ("+", "++")),
        ("--+", ("-", "--")),
        ("+--", ("-", "+--")),
        ("e++", ("+", "e++")),
        ("ee-", ("-", "ee-")),
        ("+-e", ("e", "+-e")),
    ],
)
def test_a_pair_with_an_adjudicator(signs, expected):
    parts = list(map(Scripted, signs))
    assert outcome(combine(pair=parts[:2], adjudicator=parts[2]), parts) == expected


@pytest.mark.parametrize(
    ("signs", "expected"),
    [
        ("+-", ("+", "+")),
        ("-+", ("+", "-+")),
        ("--", ("-", "--")),
        ("-e", ("e", "-e")),
        ("e+", ("e", "e")),
    ],
)
def test_a_rebuttal(signs, expected):
    parts = list(map(Scripted, signs))
    assert outcome(combine(rebut=parts[0], by=parts[1]), parts) == expected


def test_a_function_gets_the_objection():
    with combine(rebut=Scripted("-"), by=lambda output, objection: (False, objection)) as second:
        assert second("text", Case()).reason == "It failed on: typo. It has a typo."


def test_each_part_keeps_its_own_bound_on_concurrency():
    class Alone(Scripted):
        busy = threading.Lock()

        def judge(self, attempts):
            assert self.busy.acquire(blocking=False)
            time.sleep(0.002)
            self.busy.release()
            return super().judge(attempts)

    wide = Scripted("+")
    wide.concurrency = 8
    run = gatewright.score(combine(all_of=[wide, Alone("+")]), [{"output": "a"}] * 64)
    assert run.pass_rate.count == 64


def test_the_fingerprint_follows_the_kind_and_the_parts():
    made = [
        combine(all_of=["column:a", "column:b"]),
        combine(all_of=["column:a", "column:c"]),
        combine(vote=["column:a", "column:b"]),
        combine(vote=["column:a", "column:b"], pass_at=1),
    ]
    assert len({each.fingerprint for each in made}) == 4


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"vote": []},
        {"vote": "column:a"},
        {"pair": "column:a"},
        {"all_of": ["column:a"], "pass_at": 1},
    ],
)
def test_a_combination_that_means_nothing_is_refused(keys):
    with pytest.raises(VerifierError):
        combine(**keys)
