"""Gives a function what its parameters name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gatewright.core import Attempt, Case, VerifierError
from gatewright.verifiers.results import CALL_A_FACTORY

# In order of precedence, for a function that has more than one of them.
_OUTPUT = (
    *("output", "completion", "solution_str", "response", "prediction", "pred", "model_output"),
    *("model_answer", "generation", "predicted", "candidate", "guess", "reply", "text"),
    "output_1",
)
_BATCH_OUTPUT = ("completions", "solution_strs")
TARGET_NAMES = {
    *("target", "answer", "ground_truth", "gold", "gt", "expected", "truth", "solution", "label"),
    *("gold_answer", "expected_output", "expected_answer", "correct_answer", "reference", "ref"),
}
PROMPT_NAMES = {"prompt", "question", "problem", "input", "query", "instruction"}
_ROW = {"case", "row", "example", "sample", "item", "doc", "entry", "record", "extra_info", "info"}
_CALLBACKS = ("log_extra", "log_metric")


class _Missing(LookupError):
    pass


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    kind: str
    required: bool


@dataclass(frozen=True, slots=True)
class Rollout(Attempt):
    """An attempt from a trainer, which has what must otherwise be made up."""

    # Text, or every message of the completion.
    completion: object = None
    ids: Sequence[int] | None = None
    # Keywords that are the same for a whole batch.
    settings: Mapping[str, Any] = field(default_factory=dict)


class Signature:
    """Builds the call for one attempt or, for TRL's convention, for a batch of them."""

    def __init__(self, verifier: str, parameters: Sequence[Parameter]) -> None:
        self._verifier = verifier
        self._named = [each for each in parameters if not each.kind.startswith("VAR_")]
        self._takes_any = any(each.kind == "VAR_KEYWORD" for each in parameters)
        names = [each.name for each in self._named]
        self._batch_output = next((name for name in _BATCH_OUTPUT if name in names), None)
        self._output = next((name for name in _OUTPUT if name in names), None)
        # A length penalty, as TRL's own are, may name nothing but the ids.
        reads_ids = "completion_ids" in names and self._output is None
        if self._batch_output is None and reads_ids:
            self._batch_output = "completions"
        self.batched = self._batch_output is not None
        if not names:
            raise VerifierError(
                f"{verifier} names no parameter. Write it as f(output, case); if it is decorated, "
                f"the decorator needs functools.wraps. {CALL_A_FACTORY}"
            )
        self.is_verls = not {"solution_str", "solution_strs"}.isdisjoint(names)
        self.notes: list[str] = []
        # Trainers pass a completion as text or as chat messages, depending on the data set.
        self.may_want_chat = "completions" in names or self._output == "completion"

    def find_output(self, case: Case) -> None:
        if self._output is None and not self.batched:
            self._output = self._guess_output(case)

    def _guess_output(self, case: Case) -> str:
        """The first parameter that nothing else would fill. "" where the row alone is wanted."""
        names = [each.name for each in self._named if each.required] or [self._named[0].name]
        names = [
            name for name in names if name not in PROMPT_NAMES | _ROW | {"data_source", "state"}
        ]
        taken = {name for name, value in case.columns.items() if value != case.output}
        unclaimed = [name for name in names if name not in TARGET_NAMES | taken]
        # In f(gold, answer), it is the answer that the model gave.
        ambiguous = [name for name in names if name in ("answer", "solution")]
        guess = next(iter(unclaimed or ambiguous or names), "")
        if guess and len(names) > 1:
            self.notes.append(f"The output goes to {guess!r}. If that is wrong, call one `output`.")
        return guess

    def call(self, attempts: Sequence[Attempt], chat: bool) -> dict[str, Any]:
        first = attempts[0]
        if self.batched:
            values = self._batch(attempts, list(map(row_with_output, attempts)), chat)
        else:
            values = self._single(first, row_with_output(first), chat)
        call: dict[str, Any] = {"kwargs": values}
        if self._named[0].kind == "POSITIONAL_ONLY":
            leading = [each.name for each in self._named if each.kind == "POSITIONAL_ONLY"]
            call["args"] = [values.pop(name) for name in leading if name in values]
        if self.batched:
            call["callbacks"] = [name for name in _CALLBACKS if name in values]
        if "trainer_state" in values and "trainer_state" in _settings(first):
            call["objects"] = ["trainer_state"]
        if first.in_thread:
            call["thread"] = True
        if first.traced:
            call["trace"] = True
        return call

    def _single(self, attempt: Attempt, row: dict[str, Any], chat: bool) -> dict[str, Any]:
        if self._output is None:
            self.find_output(attempt.case)
        settings = _settings(attempt)
        values = {**row, **settings} if self._takes_any else {}
        for parameter in self._named:
            if parameter.name == self._output:
                values[parameter.name] = _completion(attempt, chat)
                continue
            if parameter.name in settings:
                values[parameter.name] = settings[parameter.name]
                continue
            try:
                values[parameter.name] = _look_up(parameter, attempt.case, row, chat)
            except _Missing:
                if parameter.required:
                    raise self._refusal(parameter.name, attempt.case, row) from None
        return values

    def _batch(
        self, attempts: Sequence[Attempt], rows: list[dict[str, Any]], chat: bool
    ) -> dict[str, Any]:
        pairs = list(zip(attempts, rows, strict=True))
        offered: dict[str, Any] = {
            **{name: [row.get(name) for row in rows] for name in set().union(*rows)},
            **dict.fromkeys(("trainer_state", *_CALLBACKS)),
            **_settings(attempts[0]),
            "prompts": [_prompt(attempt.case, row, chat) for attempt, row in pairs],
            self._batch_output or "": [_completion(attempt, chat) for attempt in attempts],
            "completion_ids": list(map(_ids, attempts)),
        }
        values = dict(offered) if self._takes_any else {}
        for parameter in self._named:
            if parameter.name in offered:
                values[parameter.name] = offered[parameter.name]
                continue
            singular = Parameter(parameter.name.removesuffix("s"), "", parameter.required)
            try:
                values[parameter.name] = [
                    _look_up(singular, attempt.case, row, chat) for attempt, row in pairs
                ]
            except _Missing:
                if parameter.required:
                    raise self._refusal(parameter.name, attempts[0].case, rows[0]) from None
        return values

    def _refusal(self, name: str, case: Case, row: dict[str, Any]) -> VerifierError:
        return VerifierError(
            f"{self._verifier} asks for {name!r}, which case {case.id} does not have "
            f"(it has {', '.join(row)}). Add the column, or map one with --field {name}=COLUMN."
            + " Name a promptfoo assertion as file://FILE.py:NAME."
            * (name == "context")
        )


def row_with_output(attempt: Attempt) -> dict[str, Any]:
    """The row, with this output also in the column that held the recorded one."""
    row, recorded = attempt.case.row(), attempt.case.output
    if recorded is not None and attempt.output is not recorded:
        row.update({name: attempt.output for name in _OUTPUT if row.get(name) == recorded})
    row["output"] = attempt.output
    if attempt.objection is not None:
        row["objection"] = attempt.objection
    return row


def _look_up(parameter: Parameter, case: Case, row: dict[str, Any], chat: bool) -> Any:
    name = parameter.name
    if name in row:
        return _prompt(case, row, chat) if name == "prompt" else row[name]
    if name in TARGET_NAMES and (case.target is not None or case.reference is not None):
        return case.reference if case.target is None else case.target
    if name in PROMPT_NAMES and case.prompt is not None:
        return case.prompt
    if name in _ROW:
        return row
    if parameter.required and name in ("data_source", "state"):
        return "" if name == "data_source" else {}
    raise _Missing


def _settings(attempt: Attempt) -> Mapping[str, Any]:
    return attempt.settings if isinstance(attempt, Rollout) else {}


def _ids(attempt: Attempt) -> Sequence[int]:
    if isinstance(attempt, Rollout) and attempt.ids is not None:
        return attempt.ids
    # There is no tokenizer here: an id a word keeps length and repetition rewards meaningful.
    ids: dict[str, int] = {}
    return [ids.setdefault(word, len(ids)) for word in attempt.output.split()]


def _completion(attempt: Attempt, chat: bool) -> object:
    if chat and isinstance(attempt, Rollout) and isinstance(attempt.completion, list):
        return attempt.completion
    return [{"role": "assistant", "content": attempt.output}] if chat else attempt.output


def _prompt(case: Case, row: dict[str, Any], chat: bool) -> object:
    given = row.get("prompt", "")
    return [{"role": "user", "content": given}] if chat and isinstance(given, str) else given
