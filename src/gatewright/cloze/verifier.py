"""The cloze verifier: its stages in order, for the ladder or on their own."""

from collections.abc import Sequence

from gatewright.cloze import judges
from gatewright.cloze.rules import format_rules
from gatewright.cloze.solvers import Solvers
from gatewright.core import InputError, Verifier
from gatewright.generate.recipe import Stage
from gatewright.models import Model
from gatewright.verifiers.combinators import AllOf


def stages(
    model: Model | None, solvers: Sequence[Model], language: str, is_explained: bool = True
) -> list[Stage]:
    """`model` adjudicates and judges, and solves where no `solvers` are given."""
    if len(solvers) > 2 or (solvers and model is None):
        raise InputError("Give at most two solvers, and with them a model to adjudicate and judge.")
    if not language.strip() or not all(each.isalpha() or each in " -()" for each in language):
        raise InputError(f"{language!r} is not the name of a language, such as German.")
    cheap = Stage("format", format_rules(is_explained))
    if model is None:
        return [cheap]
    pair = [*solvers, *solvers, model, model][:2]
    return [
        cheap,
        Stage("solvers", Solvers(pair, model, language)),
        Stage("review", judges.review(model, language, is_explained), is_judge=True),
        Stage("coherence", judges.coherence(model, language), is_judge=True),
        Stage("editor", judges.editor(model, language), is_judge=True),
    ]


def cloze_verifier(
    model: Model | None = None,
    *,
    solvers: Sequence[Model] = (),
    language: str = "German",
    name: str = "cloze",
) -> Verifier:
    """The output is an exercise's JSON. With no model, only the format rules run."""
    return AllOf([each.verifier for each in stages(model, solvers, language)], name)
