"""Before a run: show the verifier what the cases look like, and learn its scale."""

from itertools import islice

from gatewright.core import Attempt, Verdict, Verifier
from gatewright.files import Cases
from gatewright.runner.batches import judge_all
from gatewright.verifiers import FLOOR_OUTPUTS, Scale, learn_scale

_REFERENCES_CHECKED = 16
_CASES_SHOWN = 1000


def adapt_to(judge: Verifier, rows: Cases, scored: str) -> list[Attempt]:
    """Returns the references to check. A model states its verdicts, so none is paid for here."""
    has_scale = judge.live and not judge.metered and not judge.pairwise
    references = _references(rows) if has_scale else []
    outputs = (Attempt(case, getattr(case, scored) or "") for case in rows)
    is_called = judge.live and not judge.metered
    judge.adapt(references[:2] or list(islice(outputs, 2 if is_called else _CASES_SHOWN)))
    return references


def _references(rows: Cases) -> list[Attempt]:
    if "reference" not in rows.mapping:
        return []
    attempts = (Attempt(case, case.reference) for case in rows if case.reference)
    return list(islice(attempts, _REFERENCES_CHECKED))


def check_references(
    judge: Verifier, references: list[Attempt], pass_at: float | None
) -> tuple[Scale, list[str]]:
    junk = [Attempt(each.case, output) for each in references[:1] for output in FLOOR_OUTPUTS]
    attempts = [*references, *junk]
    found: dict[int, Verdict] = {}
    judge_all(judge, enumerate(attempts), len(attempts), found.update)
    verdicts = [found[index] for index in range(len(attempts))]
    right = verdicts[: len(references)]
    scale = learn_scale(right, verdicts[len(references) :], pass_at)
    pairs = zip(references, right, strict=True)
    failed = [each.case.id for each, verdict in pairs if not scale.apply(verdict).accepted]
    if not failed:
        return scale, []
    listed = ", ".join(failed[:5]) + " and more" * (len(failed) > 5)
    return scale, [f"The reference fails in {len(failed)} of {len(right)} cases checked: {listed}."]
