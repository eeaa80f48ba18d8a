"""Every branch of the ladder, with a scripted writer and a scripted judge."""

import json
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest
from scripted import Scripted, in_turn, scripted_server

import gatewright
from gatewright import InputError, Judge, Model, SpendingCapReached, Store

FAILURE = Scripted("down", status=500)


def verdict(fine, taste=None, reason="scripted"):
    return json.dumps({"reason": reason, "fine": fine, "style": taste})


def in_words(output):
    return {"pass": not any(map(str.isdigit, output)), "reason": "has-digit"}


@contextmanager
def rig(writes, judges, **prices):
    with scripted_server(writes) as writer, scripted_server(judges) as judge:
        options = {"concurrency": 1, "retries": 0, **prices}
        model = Model("scripted-writer", url=writer.url, max_tokens=10, **options)
        judging = Model("other", url=judge.url, max_tokens=10, temperature=0.5, **options)

        def climb(prompts=("Write.",), **ladder):
            checker = Judge(judging, "{output}", criteria=["fine"], taste=["style"])
            cases = [{"prompt": each} for each in prompts]
            return gatewright.generate(model, cases, judge=checker, **ladder)

        climb.writer, climb.judge = writer, judge
        yield climb


def numbered(word="text"):
    letters = map(chr, count(ord("a")))
    return lambda _: f"{word} {next(letters)}"


def test_the_gate_comes_first_and_the_judge_selects_by_taste():
    judges = in_turn(verdict(True, 2), verdict(True, 4), verdict(False, 5))
    with rig(in_turn("text 1", "plain", "best", "wrong"), judges) as climb:
        result = climb(gate=in_words, candidates=4).result
    assert result["texts"] == ["best"]
    assert not any("text 1" in each for each in climb.judge.prompts)
    [first] = result["funnel"]
    assert first["refused"] == {"gate": 1, "judge": 1}
    assert (first["candidates"], first["passed"], first["chosen"]) == (4, 2, 1)


@pytest.mark.parametrize("taste", [5, None])
def test_no_rival_is_written_for_one_that_cannot_be_beaten(taste):
    with rig(numbered(), lambda _: verdict(True, taste)) as climb:
        climb(candidates=4)
    assert len(climb.writer.requests) == 1


def test_a_rating_selects_too():
    with scripted_server(numbered()) as writer, scripted_server(in_turn("7", "9", "3")) as rater:
        judge = Judge(Model("rater", url=rater.url), "{output}", scale=(1, 10), pass_at=6)
        model = Model("scripted", url=writer.url)
        run = gatewright.generate(model, [{"prompt": "Write."}], judge=judge, candidates=3)
    assert run.result["texts"] == ["text b"]


def test_only_failures_are_retried_with_the_objection_more_candidates_and_exclusions():
    hard = in_turn("hard a", "hard a", "hard b", "hard c", "hard d", "hard e")

    def judges(prompt):
        return verdict("easy" in prompt or "hard e" in prompt, reason="Too dull.")

    with rig(lambda p: hard(p) if p.startswith("Hard") else "easy", judges) as climb:
        result = climb(["Easy.", "Hard."]).result
    assert result["texts"] == ["easy", "hard e"]
    assert [(e["items"], e["candidates"]) for e in result["funnel"]] == [(2, 2), (1, 2), (1, 3)]
    assert result["funnel"][1]["refused"] == {"writing": 1, "judge": 1}
    assert (result["first_attempt"]["count"], result["pass_rate"]["count"]) == (1, 2)
    first, second, *_, last = (each for each in climb.writer.prompts if each.startswith("Hard"))
    assert first == "Hard."
    assert "It failed on: fine. Too dull." in second
    assert "hard a\nhard b\nhard c\nhard d" in last
    assert sum("hard a" in each for each in climb.judge.prompts) == 1


def test_an_item_that_fails_keeps_the_candidate_that_got_furthest():
    with rig(in_turn("judged", "text 1", "text 2"), lambda _: verdict(False)) as climb:
        run = climb(gate=in_words, attempts=2)
    with Store() as store:
        [(_, output, stored)] = store.verdicts(run)
    assert (output, stored.status, stored.reasons) == ("judged", "reject", ("fine",))
    assert (run.result["tokens_per_usable"], run.pass_rate.total) == (None, 1)


def test_examples_and_a_plan_are_shown_and_the_plan_has_no_mask():
    with rig(in_turn("Think of a cat.", "cat."), lambda _: verdict(True)) as climb:
        result = climb(words=["cat"], examples=["cat cat."], plan=True).result
    planning, writing = climb.writer.requests
    assert ("grammar" in planning, "grammar" in writing) == (False, True)
    assert "Think of a cat." in climb.writer.prompts[1]
    assert "cat cat." in climb.writer.prompts[1]
    assert result["texts"] == ["cat."]


def test_an_attempt_goes_on_without_its_plan():
    with rig(in_turn(FAILURE, "text"), lambda _: verdict(True)) as climb:
        assert climb(plan=True).result["texts"] == ["text"]


@pytest.mark.parametrize(
    ("votes", "status"),
    [
        ([False, True, True], "accept"),
        ([False, False, True], "reject"),
        ([False, True], "accept"),
        ([False, None, True], "error"),
    ],
)
def test_it_takes_a_majority_to_drop(votes, status):
    replies = ("unreadable" if each is None else verdict(each) for each in votes)
    with rig(numbered(), in_turn(*replies)) as climb:
        run = climb(votes=len(votes), attempts=1)
    with Store() as store:
        assert [each.status for *_, each in store.verdicts(run)] == [status]


def test_a_rebuttal_can_save_an_early_candidate():
    with rig(numbered(), lambda prompt: verdict("first review rejected" in prompt)) as climb:
        assert climb(rebut=True).result["first_attempt"]["count"] == 1


def test_the_last_attempt_has_no_rebuttal():
    with rig(numbered(), lambda _: verdict(False)) as climb:
        climb(rebut=True, attempts=2)
    second_looks = ["first review rejected" in each for each in climb.judge.prompts]
    assert second_looks == [False, True, False, False]


@pytest.mark.parametrize(
    ("writes", "judges", "errors", "outcome"),
    [
        (in_turn(FAILURE), in_turn(verdict(True)), {"writing": 1}, (0, 0, 1)),
        (in_turn(FAILURE, "text"), in_turn(verdict(True)), {"writing": 1}, (1, 1, 0)),
        (in_turn(FAILURE, "text"), in_turn(verdict(False)), {"writing": 1}, (0, 1, 0)),
        (in_turn("text"), in_turn("unreadable"), {"judge": 1}, (0, 0, 1)),
        (in_turn("text"), in_turn(FAILURE, verdict(True)), {"judge": 1}, (1, 1, 0)),
        (in_turn(Scripted(refusal="No.")), in_turn(verdict(True)), {}, (0, 1, 0)),
    ],
)
def test_an_error_stays_an_error(writes, judges, errors, outcome):
    with rig(writes, judges) as climb:
        run = climb(attempts=2)
    assert run.result["funnel"][0]["errors"] == errors
    assert (run.pass_rate.count, run.pass_rate.total, run.pass_rate.errors) == outcome


def test_the_cost_of_a_usable_item_includes_the_failures_and_a_rule_reads_it():
    rules = []
    for limit in (30, 29):
        clause = f'{{metric = "tokens_per_case", run = "made", at_most = {limit}}}'
        Path(f"{limit}.toml").write_text(f'name = "{limit}"\nclause = [{clause}]')
        rules.append(gatewright.RuleFile(f"{limit}.toml"))
        rules[-1].freeze()
    judges = in_turn(verdict(False), verdict(True))
    with rig(numbered(), judges, input_price=1e5, output_price=2e5) as climb:
        result = climb(["One.", "Two."], attempts=1, name="made").result
    # Four requests, each of 10 tokens read and 5 written.
    assert (result["tokens_per_usable"], result["cost_per_usable"]) == (60, 8)
    assert [each.decide().result["decision"] for each in rules] == ["go", "no-go"]


def test_a_run_that_is_stopped_again_and_again_pays_and_finds_what_a_whole_one_does():
    def writes(prompt):
        return f"text {len(prompt)} {climb.writer.requests[-1]['seed']}"

    def judges(prompt):
        return verdict(sum(map(int, filter(str.isdigit, prompt))) % 3 == 0, 3)

    prompts = [f"Write {each}." for each in "abcd"]
    with rig(writes, judges, input_price=0, output_price=1e5) as climb:
        whole = climb(prompts, candidates=2, plan=True, votes=2).result
        paid, stops = len(climb.writer.requests) + len(climb.judge.requests), 0
        for cap in count(2, 3):
            try:
                resumed = climb(prompts, candidates=2, plan=True, votes=2, max_cost=cap).result
                break
            except SpendingCapReached:
                stops += 1
    assert stops > 3
    assert len(whole["funnel"]) > 1
    assert resumed == whole
    assert len(climb.writer.requests) + len(climb.judge.requests) == 2 * paid


@pytest.mark.parametrize("options", [{"attempts": 0}, {"count": 10**6}, {"temperature": -1}])
def test_bad_settings_are_refused_before_anything_is_paid(options):
    with rig(numbered(), lambda _: verdict(True)) as climb, pytest.raises(InputError):
        climb(**options)
    assert not climb.writer.requests
