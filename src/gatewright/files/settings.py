"""gatewright.toml: named verifiers and case sets. Paths are relative to the working directory."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, ValidationError

from gatewright.core import InputError

SETTINGS_FILE = Path("gatewright.toml")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class NamedVerifier(_Strict):
    use: str
    python: str | None = None
    workers: PositiveInt | None = None
    timeout: PositiveFloat | None = None
    memory_mb: PositiveInt | None = None
    pass_at: float | None = None


class NamedCases(_Strict):
    path: str
    fields: dict[str, str] = {}


class Settings(_Strict):
    verifiers: dict[str, NamedVerifier] = {}
    cases: dict[str, NamedCases] = {}


_TABLES: dict[object, type[_Strict]] = {"verifiers": NamedVerifier, "cases": NamedCases}


def read_settings(path: Path = SETTINGS_FILE) -> Settings:
    if not path.exists():
        return Settings()
    try:
        text = path.read_text(encoding="utf-8-sig")
        return Settings.model_validate(tomllib.loads(text))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except (OSError, RecursionError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    except ValidationError as error:
        raise InputError(_explain(path, text, error)) from None


def _explain(path: Path, text: str, error: ValidationError) -> str:
    # A misspelt key is also a missing one, and the misspelling is the cause.
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = [str(step) for step in problem["loc"]]
    lines, at = text.splitlines(), 0
    for step in place:
        at = next((index for index in range(at, len(lines)) if step in lines[index]), at)
    where = f"{path}, line {at + 1}: {'.'.join(place)}"
    if problem["type"] == "extra_forbidden":
        known = _TABLES.get(place[0], Settings).model_fields
        return f"{where} is not a setting. The keys here are {', '.join(known)}."
    if problem["type"] == "model_type":
        key = next(iter(_TABLES[place[0]].model_fields))
        return f'{where} must be a table. Write [{".".join(place)}], and {key} = "..." below it.'
    return f"{where}: {problem['msg'].lower()}."
