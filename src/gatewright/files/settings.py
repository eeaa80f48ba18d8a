"""gatewright.toml: models, verifiers, case sets, recording. Paths start at the working folder."""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Tag,
    ValidationError,
)

from gatewright.core import InputError
from gatewright.files.durations import seconds_in

SETTINGS_FILE = Path("gatewright.toml")

_Named = dict[str, str] | list[str]
_Parts = Annotated[list[str], Field(min_length=1)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class NamedModel(_Strict):
    model: str
    url: str | None = None
    local: bool | None = None
    key_env: str | None = None
    input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None
    concurrency: PositiveInt | None = None
    timeout: PositiveFloat | None = None
    retries: NonNegativeInt | None = None
    temperature: NonNegativeFloat | None = None
    max_tokens: PositiveInt | None = None
    json_schema: bool | None = None
    request: dict[str, Any] | None = None
    omit: list[str] | None = None
    family: str | None = None


class NamedVerifier(_Strict):
    use: str
    python: str | None = None
    workers: PositiveInt | None = None
    timeout: PositiveFloat | None = None
    memory_mb: PositiveInt | None = None
    pass_at: float | None = None
    price: NonNegativeFloat | None = None
    pairwise: bool | None = None


class NamedJudge(_Strict):
    model: str
    prompt: str | None = None
    prompt_file: str | None = None
    system: str | None = None
    criteria: _Named | None = None
    taste: _Named | None = None
    failures: _Named | None = None
    answers: dict[str, str | list[str]] | None = None
    scale: list[float] | None = None
    pass_at: float | None = None
    fence: Literal["tags", "quotes"] | None = None


class NamedCombination(_Strict):
    all_of: _Parts | None = None
    vote: _Parts | None = None
    pass_at: float | None = None
    pair: str | _Parts | None = None
    adjudicator: str | None = None
    rebut: str | None = None
    by: str | None = None


class NamedChangeGate(_Strict):
    repo: str | None = None
    typecheck: str
    test: str
    junit: str | None = None
    base: str | None = None
    timeout: PositiveFloat | None = None
    reruns: NonNegativeInt | None = None
    workers: PositiveInt | None = None


class NamedCardGate(_Strict):
    recipe: Literal["cards"]
    deck: str | None = None
    inventory: str | None = None
    lexicon: str | None = None
    model: str | None = None


class NamedClozeVerifier(_Strict):
    recipe: Literal["cloze"]
    model: str | None = None
    solvers: list[str] | None = None
    language: str | None = None


class NamedCases(_Strict):
    path: str
    fields: dict[str, str] = {}


def _duration(text: str) -> str:
    seconds_in(text)
    return text


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}") from None
    return text


class RecordingSettings(_Strict):
    keep: Annotated[str, AfterValidator(_duration)] | None = None
    redact: list[Annotated[str, AfterValidator(_pattern)]] = []


_TABLES: dict[str, type[_Strict]] = {
    "models": NamedModel,
    "cases": NamedCases,
    "verifiers": NamedVerifier,
    "judge": NamedJudge,
    "combination": NamedCombination,
    "change": NamedChangeGate,
    "cards": NamedCardGate,
    "cloze": NamedClozeVerifier,
    "recording": RecordingSettings,
}


def _kind_of_verifier(table: Any) -> str:
    """The kind that has the most of its keys, so that a misspelt one is named as such."""
    keys = set(table) if isinstance(table, dict) else set()
    if "recipe" in keys:
        return "cloze" if table["recipe"] == "cloze" else "cards"
    kinds = ("verifiers", "judge", "combination", "change")
    return max(kinds, key=lambda kind: len(keys & set(_TABLES[kind].model_fields)))


class Settings(_Strict):
    models: dict[str, NamedModel] = {}
    verifiers: dict[
        str,
        Annotated[
            Annotated[NamedVerifier, Tag("verifiers")]
            | Annotated[NamedJudge, Tag("judge")]
            | Annotated[NamedCombination, Tag("combination")]
            | Annotated[NamedChangeGate, Tag("change")]
            | Annotated[NamedCardGate, Tag("cards")]
            | Annotated[NamedClozeVerifier, Tag("cloze")],
            Discriminator(_kind_of_verifier),
        ],
    ] = {}
    cases: dict[str, NamedCases] = {}
    recording: RecordingSettings = RecordingSettings()


def read_settings(path: Path = SETTINGS_FILE) -> Settings:
    if not path.exists():
        return Settings()
    try:
        text = path.read_text(encoding="utf-8-sig")
        return Settings.model_validate(tomllib.loads(text))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except (OSError, RecursionError, tomllib.TOMLDecodeError) as error:
        hint = " Write a text with backslashes between '''." if "'\\'" in str(error) else ""
        raise InputError(f"Cannot read {path}: {error}.{hint}") from None
    except ValidationError as error:
        raise InputError(_explain(path, error)) from None


def locate(place: Sequence[str | int], path: Path = SETTINGS_FILE, text: str | None = None) -> str:
    """The file and line of a key, or of its table where the key is missing."""
    text = path.read_text(encoding="utf-8-sig") if text is None else text
    lines = text.split("\n")

    def lacks(text: str, keys: Sequence[str | int]) -> bool:
        with suppress(tomllib.TOMLDecodeError):
            table: Any = tomllib.loads(text)
            for key in keys:
                table = dict(enumerate(table)) if isinstance(table, list) else table
                table = table.get(key) if isinstance(table, dict) else None
            return table is None
        return False

    if place and lacks(text, place):
        return locate(place[:-1], path, text)
    names = [key for key in place if isinstance(key, str)]
    # It is set on the last line that names it, and that the text above does without.
    for at in reversed(range(len(lines))):
        if any(name in lines[at] for name in names) and lacks("\n".join(lines[:at]), place):
            return f"{path}, line {at + 1}"
    return str(path)


def _explain(path: Path, error: ValidationError) -> str:
    # A misspelt key is also a missing one, and the misspelling is the cause.
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = [str(step) for step in problem["loc"]]
    kind = place.pop(2) if place[0] == "verifiers" and len(place) > 2 else place[0]
    place = place[: 2 if kind == "recording" else 3]
    where = f"{locate(place, path)}: {'.'.join(place)}"
    if problem["type"] == "missing":
        return f'{where} is missing. Add {place[-1]} = "..." to that table.'
    if problem["type"] == "extra_forbidden":
        known = (_TABLES[kind] if len(place) > 1 else Settings).model_fields
        hint = ' Put a name with a dot in quotes, as in "gpt-4.1".' * isinstance(
            problem["input"], dict
        )
        if kind == "judge" and place[-1] in NamedModel.model_fields:
            hint = " That one belongs to the model."
        return f"{where} is not a setting. The keys here are {', '.join(known)}.{hint}"
    if problem["type"] == "model_type":
        key = next(iter(_TABLES[kind].model_fields))
        return f'{where} must be a table. Write [{".".join(place)}], and {key} = "..." below it.'
    if place[-1] in ("criteria", "taste", "failures") and len(place) > 2:
        return f'{where} must be a list of names, or a table such as {{ name = "what it means" }}.'
    if place[-1] == "recipe" and len(place) > 2:
        return f'{where} must be "cards" or "cloze".'
    if problem["type"] == "value_error":
        return f"{where}: {problem['ctx']['error']}."
    if kind == "recording":
        return f"""{where} has the wrong type. Write keep = "30d", and redact = ['PATTERN']."""
    return f"{where}: {problem['msg'].lower()}."
