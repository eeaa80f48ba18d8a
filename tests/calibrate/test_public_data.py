"""The figures of benchmarks/judges.py, against those that the data sets' authors give."""

from collections import Counter

import judges
import judges_replay
import pytest


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    if missing := judges.missing_sets(judges.DEFAULT_DATA):
        pytest.skip(f"../shared/data lacks {', '.join(missing)}")
    return judges.Recorded(judges.DEFAULT_DATA, tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="module")
def replies(recorded):
    return recorded.replies()


@pytest.fixture(scope="module")
def adjudicated(recorded):
    return recorded.adjudicated()


@pytest.mark.parametrize(
    ("column", "false_alarms", "misses", "errors"),
    [("gpt4", 137, 89, 3), ("exact_match", 495, 20, 0)],
)
def test_nq301_mistakes_are_counted_and_listed(recorded, column, false_alarms, misses, errors):
    calibration = recorded.nq301(column)
    for figure, count in {"false_alarms": false_alarms, "misses": misses, "errors": errors}.items():
        assert calibration.run.rate(figure).count == len(calibration.cases(figure)) == count
    assert (calibration.false_alarms.total, calibration.misses.total) == (816, 674 - errors)
    assert calibration.run.result["clusters"] == 301


def test_every_published_llmbar_row_is_reproduced(recorded):
    assert len(recorded.published) == 325
    assert recorded.unreproduced_rows() == {}


def test_gpt4_flips_on_identical_requests(recorded):
    flips = recorded.flips("GPT-4")
    assert (flips.count, flips.total, flips.errors) == (41, 838, 0)


def test_raw_replies_are_read_as_the_authors_read_them_or_the_cause_is_known(replies):
    assert len(replies) == 618
    assert Counter(each.cause for each in replies if not each.agrees) == {
        judges_replay.LINE_OPENING: 10,
        judges_replay.BOTH_REFUSED: 1,
        judges_replay.BOTH_READ: 1,
    }


def test_no_verdict_is_invented_for_a_reply_that_the_authors_could_not_parse(replies):
    unparsed = [each for each in replies if each.recorded["winner"] is None]
    assert [each.verdict.fault for each in unparsed] == ["no-score"] * 19
    [cut_off] = [each for each in unparsed if each.recorded["finish_reason"] == "length"]
    assert "truncated" in cut_off.verdict.reason


def test_a_pair_with_an_adjudicator_does_well_on_natural_and_badly_on_neighbor(adjudicated):
    subsets = judges.by_subset(adjudicated)
    natural, neighbor = subsets["natural"], subsets["neighbor"]
    assert (natural["escalated"].count, natural["escalated"].total) == (29, 100)
    assert (natural["accuracy"].count, natural["accuracy"].total) == (93, 100)
    assert (neighbor["agreed_wrong"].count, neighbor["agreed_wrong"].total) == (89, 134)


def test_both_reports_say_that_the_pair_agrees_and_is_wrong(recorded, adjudicated):
    reports = recorded.reports(adjudicated)
    for view in ("terminal", "page"):
        assert "in neighbor, on 89 of 134" in judges.warning_about_agreement(reports[view])
