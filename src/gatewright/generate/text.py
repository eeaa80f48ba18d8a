"""Texts for prompts: inside a vocabulary, past the user's gate, and chosen by their judge."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from gatewright.core import Attempt, Case, InputError, Run
from gatewright.files import Cases, load_cases
from gatewright.generate.checks import Faults, Rules
from gatewright.generate.job import MAX_ITEMS, Job, run_job
from gatewright.generate.ladder import Climb, Ladder
from gatewright.generate.recipe import Recipe, Stage, Turn
from gatewright.generate.vocabulary import Vocabulary
from gatewright.generate.word_list import read_texts, read_words
from gatewright.generate.writer import DEFAULT_PENALTY, Writer
from gatewright.models import Model, NoReply
from gatewright.runner import CasesLike, Progress
from gatewright.verifiers import VerifierLike, load_model, opened

# A longer list is paid for in every request, so it is shown only where the prompt asks for it.
_WORDS_LISTED = 150
_MAX_EXAMPLES = 100
_OUTSIDE_NAMED = 10


class TextRecipe(Recipe):
    name = "text"

    def __init__(
        self,
        writer: Writer,
        vocabulary: Vocabulary | None,
        checks: Sequence[Stage],
        examples: Sequence[str],
    ) -> None:
        self._writer, self._vocabulary, self._examples = writer, vocabulary, examples
        self.has_vocabulary = vocabulary is not None
        self._grammar = vocabulary.grammar() if vocabulary else None
        self.identity = [self.name, self._grammar and self._grammar.gbnf, list(examples)]
        words = vocabulary and [vocabulary.words, vocabulary.by]
        own = Stage("vocabulary" if vocabulary else "form", Rules("form", self._faults, words))
        self.stages = [own, *checks]

    def plan(self, turn: Turn) -> str:
        return self._writer.plan(self._brief(turn.case), turn)

    def write(self, turn: Turn) -> str:
        def briefed(brief: str) -> str:
            return self._writer.briefed(brief, turn, self._examples, turn.drafts)

        vocabulary, brief, bare = self._vocabulary, self._brief(turn.case), turn.case.prompt or ""
        if vocabulary is None:
            return self._writer.prose(briefed(brief), turn)
        try:
            return self._writer.sentence(briefed(brief), turn, vocabulary, self._grammar)
        except NoReply as failure:
            # The list that was added may be what a small window has no room for.
            if failure.fault != "no-score" or brief == bare or "{words}" in bare:
                raise
            return self._writer.sentence(briefed(bare), turn, vocabulary, self._grammar)

    def _brief(self, case: Case) -> str:
        """A model that knows the words is forced less, and one with no mask has a chance."""
        prompt, vocabulary = case.prompt or "", self._vocabulary
        if vocabulary is None or not _is_listed(vocabulary, prompt):
            return prompt
        listed = ("、" if vocabulary.is_unspaced else ", ").join(vocabulary.words)
        listed = self._writer.model.defused(listed)
        if "{words}" in prompt:
            return prompt.replace("{words}", listed)
        allowed = "these words" if vocabulary.by == "words" else "the characters of these words"
        return f"{prompt}\n\nReply with one sentence and nothing else. Use only {allowed}: {listed}"

    def _faults(self, output: str, case: Case) -> Faults:
        vocabulary = self._vocabulary
        if vocabulary and (outside := vocabulary.outside(output)):
            named = ", ".join(each[:40] for each in outside[:_OUTSIDE_NAMED])
            return [("outside", f"These are not in the vocabulary: {named}.")]
        has_word = vocabulary.allows(output) if vocabulary else any(map(str.isalnum, output))
        return [] if has_word else [("no-word", "It has no word.")]


def _is_listed(vocabulary: Vocabulary, prompt: str) -> bool:
    return "{words}" in prompt or len(vocabulary.words) <= _WORDS_LISTED


def generate(
    model: Model | str,
    prompts: CasesLike | Sequence[str],
    *,
    count: int = 1,
    words: Vocabulary | Sequence[str] | str | os.PathLike[str] | None = None,
    by: Literal["words", "characters"] = "words",
    max_words: int = 12,
    capitals: bool = False,
    mask: bool = True,
    gate: VerifierLike | None = None,
    judge: VerifierLike | None = None,
    examples: Sequence[str] | str | os.PathLike[str] = (),
    attempts: int = 3,
    candidates: int = 1,
    votes: int = 1,
    rebut: bool = False,
    plan: bool = False,
    temperature: float | None = None,
    repetition_penalty: float = DEFAULT_PENALTY,
    seed: int = 0,
    name: str | None = None,
    fields: Mapping[str, str] | None = None,
    python: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    max_cost: float | None = None,
    fresh: bool = False,
    home: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Run:
    """Write `count` texts for each case's prompt. The usable ones are in `run.result["texts"]`.

    With `words` a text is one sentence inside them. They and the `examples` may be files. An
    interrupted run of the same model, prompts and settings is resumed, unless `fresh`.
    """
    rows, notes = _load_prompts(prompts, fields), list[str]()
    if not 0 < count * len(rows) <= MAX_ITEMS:
        raise InputError(f"A run makes 1 to {MAX_ITEMS:,} texts, not {count * len(rows):,}.")
    if blank := next((each for each in rows if not (each.prompt or "").strip()), None):
        raise InputError(f"Case {blank.id} has no prompt. Give one, or use --field prompt=COLUMN.")
    cases = [
        replace(each, id=f"{each.id}-{number}" if len(rows) > 1 else str(number))
        for each in rows
        for number in range(1, count + 1)
    ]
    if isinstance(examples, str | os.PathLike):
        examples = read_texts(examples, _MAX_EXAMPLES)
    if isinstance(words, str | os.PathLike):
        words = read_words(words, notes)
    shape: dict[str, Any] = {"by": by, "max_words": max_words, "capitals": capitals}
    vocabulary = (
        words if words is None or isinstance(words, Vocabulary) else Vocabulary(words, **shape)
    )
    ladder = Ladder(attempts, candidates, votes, rebut, plan)
    running: dict[str, Any] = {"workers": workers, "timeout": timeout}
    writer = Writer(load_model(model, **running), temperature, repetition_penalty, mask)
    with ExitStack() as stack:
        checks = [
            Stage(
                role, stack.enter_context(opened(each, python=python, **running)), role == "judge"
            )
            for role, each in (("gate", gate), ("judge", judge))
            if each is not None
        ]
        for check in checks:
            sample = vocabulary.words[0] if vocabulary else "Text."
            check.verifier.adapt([Attempt(case, sample) for case in islice(rows, 2)])
        facts = {each.name: each.verifier.name for each in checks}
        if vocabulary:
            unit = "whole" if vocabulary.by == "words" else "by their characters"
            facts = {
                "words": f"{len(vocabulary.words):,}, {unit}: {', '.join(vocabulary.words[:5])}",
                **facts,
            }
            if not _is_listed(vocabulary, cases[0].prompt or ""):
                notes.append(
                    "The model was not shown the words. To show them, add {words} to the prompt."
                )
        recipe = TextRecipe(writer, vocabulary, checks, examples)
        job = Job(recipe, writer, cases, rows.source, _conclude, facts, [*rows.notes, *notes])
        keeping: dict[str, Any] = {"name": name, "fresh": fresh, "home": home}
        return run_job(job, ladder, seed=seed, max_cost=max_cost, progress=progress, **keeping)


def _load_prompts(prompts: Any, fields: Mapping[str, str] | None) -> Cases:
    if isinstance(prompts, str) and " " in prompts and not os.path.exists(prompts):  # noqa: PTH110
        raise InputError(f"There is no file {prompts[:60]!r}. To give a prompt, put it in a list.")
    if isinstance(prompts, str | os.PathLike) and Path(prompts).suffix.lower() == ".txt":
        prompts = read_texts(prompts, MAX_ITEMS)
    if isinstance(prompts, list | tuple):
        prompts = [{"prompt": each} if isinstance(each, str) else each for each in prompts]
    return load_cases(prompts, fields)


def _conclude(climbs: Sequence[Climb]) -> dict[str, Any]:
    texts = [each.best.output for each in climbs if each.best and each.is_usable]
    return {"texts": texts, "distinct": len(set(texts))}
