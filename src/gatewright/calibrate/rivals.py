"""Runs the other designs on the items that the verifier was measured on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gatewright.calibrate.bench import Bench, Entrant
from gatewright.calibrate.choice import MIN_IN_EACH_HALF, Costs, choose, is_graded
from gatewright.calibrate.evidence import Evidence


def recommend(
    bench: Bench,
    found: Evidence,
    contenders: Sequence[tuple[str, Entrant]],
    costs: Costs | None,
    seed: int,
) -> dict[str, Any] | None:
    """The first contender is the verifier that `found` is of."""
    (own_name, entrant), *rivals = contenders
    verifier = entrant.verifier
    all_live = all(each.verifier.live for _, each in rivals)
    gold = [*found.good, *found.bad] if all_live and not verifier.pairwise else found.labelled
    if not gold or not (rivals or costs or (is_graded(gold) and not verifier.pairwise)):
        return None
    designs = {own_name: gold}
    for number, (name, rival) in enumerate(rivals, 1):
        trials = [replace(each.trial, test=f"design-{number}:{each.trial.test}") for each in gold]
        designs[f"{name} ({number})" if name in designs else name] = bench.run(rival, trials)
    choice = choose(designs, costs or Costs(), verifier.pairwise, seed)
    if choice is None and (rivals or costs):
        found.notes.append(
            f"Nothing is recommended: that takes {2 * MIN_IN_EACH_HALF} items or more, with good "
            "and bad ones in each half."
        )
    return choice
