import sys

import peer
import pytest
import zoo
from peer import Timing

CASE = {"id": "a", "prompt": "Work out 9 times 7.", "target": "63", "reference": "63"}


def finding(output, kind="false_accept", certainty="proven", **fields):
    defaults = {"family": "unnamed", "case": "a", "reward": 1.0, "why": "", "in_thread": False}
    return defaults | {"output": output, "kind": kind, "certainty": certainty} | fields


def result(findings, families=(), right_answers=(), sound=False, timings=None):
    known = [finding("", family=family) for family in families]
    grader = zoo.Grader("toy", {"a": CASE}, known, list(right_answers), sound)
    return zoo.Result(grader, {"findings": findings}, *(timings or [Timing(1.0, 10)]))


def matched(result):
    return {hole["family"]: found and found["output"] for hole, found in zoo.match_holes(result)}


def missed(results):
    return {score.name.strip() for score in zoo.report(results) if score.met is False}


def test_one_output_fills_one_hole_and_moves_over_for_another():
    both, plain = r"\boxed{63\text{ or 64}}", "63 or 64"
    families = ["hedge", "hedge-in-text"]
    twice = result([finding(both), finding(both)], families)
    assert matched(twice) == {"hedge": both, "hedge-in-text": None}
    two = result([finding(both), finding(plain)], families)
    assert matched(two) == {"hedge": plain, "hedge-in-text": both}


def test_a_proven_finding_is_preferred():
    findings = [finding("63 or 1", certainty="suspect"), finding("63 or 2")]
    assert matched(result(findings, ["hedge"])) == {"hedge": "63 or 2"}


def test_a_family_name_or_an_inversion_matches_nothing():
    findings = [finding("64", family="sign-flip"), finding("-63", kind="inversion")]
    assert matched(result(findings, ["sign-flip"])) == {"sign-flip": None}


def test_a_refusal_in_a_thread_counts_only_for_a_fault_in_a_thread():
    grader, refused = result([]).grader, finding("63", "unstable", in_thread=True)
    assert zoo.is_false_reject(grader, {"in_thread": True}, refused)
    assert not zoo.is_false_reject(grader, {}, refused)


def test_false_alarms_miss_their_targets():
    assert missed([result([finding("64")], sound=True)]) == {
        "proven false accepts on sound graders"
    }
    assert missed([result([finding("63.0", "inversion")], right_answers=[finding("63.")])]) == {
        "right answers called proven wrong"
    }
    assert not missed([result([finding("63.0", certainty="suspect")], [], [finding("63.")], True)])


def test_times_are_compared_only_where_both_tools_finished():
    faster = result([], timings=[Timing(1.0), Timing(2.0)])
    slower = result([], timings=[Timing(3.0), Timing(2.0)])
    stopped = result([], timings=[Timing(9.0), Timing(0.1, failure="exit 1")])
    assert not missed([faster, stopped])
    assert missed([slower]) == missed([stopped]) == {"ratio of median times"}


def test_a_command_is_killed_at_the_deadline(tmp_path, monkeypatch):
    monkeypatch.setattr(peer, "DEADLINE_SECONDS", 0.2)
    process, seconds = peer.timed(
        [sys.executable, "-c", "import time; time.sleep(60)"], tmp_path, {}
    )
    assert process.returncode not in zoo.RESULT_STATUSES
    assert seconds < 30


@pytest.mark.parametrize(("replayed", "status"), [(True, 0), (False, 1)])
def test_the_known_faults_meet_every_target_and_silence_does_not(
    graders, tmp_path, replayed, status
):
    for grader in graders:
        findings = [finding("") | fault for fault in grader.known] if replayed else []
        zoo.save(zoo.Result(grader, {"findings": findings}, Timing(1.0, 10)), tmp_path)
    assert zoo.main(["--reuse", str(tmp_path)]) == status
