"""generate cloze: new exercises up the ladder, or existing ones through its stages alone."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import cycle, islice
from typing import Any

from gatewright.cloze.exercise import Exercise
from gatewright.cloze.exercise_file import read_exercises
from gatewright.cloze.recipe import ClozeRecipe, Existing
from gatewright.cloze.verifier import stages
from gatewright.core import Case, InputError, Run
from gatewright.generate.job import MAX_ITEMS, Job, run_job
from gatewright.generate.ladder import Climb, Ladder
from gatewright.generate.writer import Writer
from gatewright.models import Model

_EXAMPLES = 3


def generate_cloze(
    ladder: Ladder,
    writer: Writer,
    judge: Model | None,
    solvers: Sequence[Model],
    *,
    grammar: Sequence[str],
    themes: Sequence[str] = (),
    count: int = 1,
    gaps: int = 6,
    level: str = "A2",
    language: str = "German",
    explain_in: str = "English",
    examples: str | os.PathLike[str] | None = None,
    repairs: int = 2,
    **running: Any,
) -> Run:
    """`count` exercises for each grammar point. With no `judge` the writer's model judges."""
    if not grammar or not all(map(str.strip, grammar)) or count * len(grammar) > MAX_ITEMS:
        raise InputError(
            'Name the grammar point, as in --grammar "dative after prepositions", for at most '
            f"{MAX_ITEMS:,} exercises. To verify existing ones, give --check FILE."
        )
    notes, judge = list[str](), judge or writer.model
    shown = list(read_exercises(examples, notes).values())[:_EXAMPLES] if examples else []
    asked = [(each, theme) for each in grammar for theme in islice(cycle(themes or [""]), count)]
    cases = [
        Case(
            str(number),
            f"A {language} gap exercise at level {level}, with {gaps} gaps. "
            f"Grammar point: {point}." + f" Theme: {theme}." * bool(theme),
            columns={"grammar": point, "theme": theme, "gaps": gaps},
        )
        for number, (point, theme) in enumerate(asked, 1)
    ]
    recipe = ClozeRecipe(writer, stages(judge, solvers, language), shown, explain_in, repairs)
    facts = {"grammar": "; ".join(grammar), **_checkers(judge, solvers)}
    job = Job(recipe, writer, cases, "(grammar points)", partial(_conclude, cases), facts, notes)
    return run_job(job, ladder, **running)


def check_cloze(
    source: str,
    ladder: Ladder,
    judge: Model | None,
    solvers: Sequence[Model],
    *,
    grammar: Sequence[str] = (),
    language: str = "German",
    **running: Any,
) -> Run:
    """`grammar` is the point of those exercises that state none."""
    notes, cases = list[str](), []
    exercises = read_exercises(source, notes)
    is_explained = any(gap.explanation for each in exercises.values() for gap in each.gaps)
    if not is_explained:
        notes.append(f"{source} has no explanations, so none is checked.")
    for name, exercise in exercises.items():
        exercise = replace(exercise, grammar=exercise.grammar or "; ".join(grammar))
        point = f" Grammar point: {exercise.grammar}." * bool(exercise.grammar)
        cases.append(Case(name, f"A {language} gap exercise.{point}", output=exercise.to_json()))
    facts = {"exercises": f"{source}, {len(cases):,}", **_checkers(judge, solvers)}
    recipe = Existing(stages(judge, solvers, language, is_explained))
    job = Job(recipe, None, cases, source, partial(_conclude, cases), facts, notes)
    return run_job(job, replace(ladder, attempts=1), **running)


def _checkers(judge: Model | None, solvers: Sequence[Model]) -> dict[str, str]:
    if judge is None:
        return {"judge": "none: only the format rules have seen these exercises"}
    return {"solvers": " and ".join(each.name for each in solvers or [judge]), "judge": judge.name}


def _conclude(cases: Sequence[Case], climbs: Sequence[Climb]) -> dict[str, Any]:
    usable, unmet = [], []
    for case, climb in zip(cases, climbs, strict=True):
        if climb.best and climb.is_usable:
            usable.append((case.id, Exercise.read(climb.best.output)))
        elif climb.best:
            verdict = climb.best.verdict
            said = {"why": verdict.reason, "explanation": verdict.explanation[:600]}
            unmet.append({"id": case.id, "stage": climb.best.at, "status": verdict.status, **said})
    return {
        "exercises": [
            {"id": name, **asdict(each), "output": each.to_json()} for name, each in usable
        ],
        "texts": [each.filled() for _, each in usable],
        "distinct": len({each.text for _, each in usable}),
        "unmet": unmet,
    }
