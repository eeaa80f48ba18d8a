"""A reply as one JSON object: what is asked for, its schema, and how it is read."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gatewright.core.label import good_or_bad, preference
from gatewright.files.names import squash
from gatewright.verifiers.judges.reading import Decision, Unreadable, json_objects
from gatewright.verifiers.judges.template import arranged

RESERVED = ("reason", "failure", "pass", "winner")
TASTE_SCALE = (1, 2, 3, 4, 5)

_REASON = "<one or two sentences>"
_BOOLEAN = "<true or false>"
_WINNER = "<1 or 2>"
_EXPLAINING_KEYS = ("reason", "reasoning", "explanation", "rationale", "why")
_NO_FAILURE = {"", "none", "null", "n/a", "no", "false"}
_ANSWERED_KEY = re.compile(r'(?i)"([^"]{1,80})"\s*:\s*"?(?:true|false|yes|no|\d)')
_BACKSLASH = re.compile(r'(\\["\\/bfnrt]|\\u[\da-fA-F]{4})|\\')


@dataclass(frozen=True)
class Rubric:
    """Each mapping goes from a name to what it means."""

    criteria: Mapping[str, str]
    taste: Mapping[str, str]
    failures: Mapping[str, str]
    pairwise: bool

    @property
    def _required(self) -> list[str]:
        return ["winner"] if self.pairwise else list(self.criteria) or ["pass"]

    def instructions(self, order: int = 0) -> str:
        shape = {"reason": f'"{_REASON}"'}
        shape |= dict.fromkeys(self._required, _WINNER if self.pairwise else _BOOLEAN)
        shape |= {"failure": "<its name in quotes, or null>"} if self.failures else {}
        shape |= dict.fromkeys(self.taste, "<1 to 5>")
        purpose = "Weigh these" if self.pairwise else "Say of each of these whether it is true"
        lists = {
            f"{purpose}:": self.criteria,
            "If it fails, name the failure that fits best:": self.failures,
            "Score each of these from 1 (worst) to 5 (best):": self.taste,
        }
        parts = [
            "\n".join([heading, *arranged([_bullet(*each) for each in named.items()], order)])
            for heading, named in lists.items()
            if named
        ]
        if self.pairwise:
            parts.append("The winner is 1 if the output shown first is better, and otherwise 2.")
        keys = ", ".join(f"{json.dumps(key, ensure_ascii=False)}: {shape[key]}" for key in shape)
        return "\n\n".join([*parts, f"Reply with one JSON object and nothing else:\n{{{keys}}}"])

    def schema(self) -> dict[str, Any]:
        answer = {"type": "integer", "enum": [1, 2]} if self.pairwise else {"type": "boolean"}
        keys: dict[str, Any] = {"reason": {"type": "string"}}
        keys |= dict.fromkeys(self._required, answer)
        if self.failures:
            keys["failure"] = {"type": ["string", "null"], "enum": [*self.failures, None]}
        keys |= {name: {"type": "integer", "enum": TASTE_SCALE} for name in self.taste}
        shape = {"properties": keys, "required": list(keys), "additionalProperties": False}
        return {"type": "object", **shape}

    def read(self, reply: str, judged: Sequence[str]) -> Decision:
        """`judged` is what the judge was shown. What it quotes from there is not its verdict."""
        # Judges of maths write \sqrt in a string, where JSON wants \\sqrt.
        reply = _BACKSLASH.sub(lambda match: match[1] or r"\\", reply)
        found, rest = list(json_objects(reply, _by_key)), reply
        for source, _ in found:
            rest = rest.replace(source, "", 1)
        is_whole = len(found) == 1 and re.fullmatch(r"(?:```\w*+)?[\s`]*", rest)
        planted = "" if is_whole else _bare("".join(judged))
        own = [each for source, each in found if _bare(source) not in planted]
        wanted = set(map(squash, self._required))
        if wanted & set(map(squash, _ANSWERED_KEY.findall(rest))):
            # What can be read of it may be a quotation inside it.
            raise Unreadable("holds a verdict that is not valid JSON")
        answers = [each for each in own if wanted & each.keys()]
        if not answers:
            is_echo = _BOOLEAN in reply or _WINNER in reply or any("properties" in e for e in own)
            if is_echo:
                raise Unreadable("repeats the schema")
            raise Unreadable(f"lacks {self._required[0]!r}" if own else "holds no JSON verdict")
        decisions = [self._decide(each) for each in answers]
        if len({each.yes for each in decisions}) > 1:
            raise Unreadable("gives two verdicts that disagree")
        return decisions[-1]

    def _decide(self, answer: Mapping[str, Any]) -> Decision:
        explanation = str(next(filter(None, map(answer.get, _EXPLAINING_KEYS)), ""))
        if explanation == _REASON:
            raise Unreadable("repeats the schema")
        failed = [name for name in self._required if not self._holds(name, answer)]
        named = answer.get("failure") if self.failures else None
        given = {squash(str(each)) for each in (named if isinstance(named, list) else [named])}
        fired = [name for name in self.failures if squash(name) in given]
        if not failed and self.failures and given - _NO_FAILURE:
            raise Unreadable("passes the output and names a failure")
        scores = {name: str(answer.get(squash(name))) for name in self.taste}
        taste = {name: float(score) for name, score in scores.items() if _is_on_scale(score)}
        reasons = (*(name for name in failed if name not in RESERVED), *fired)
        return Decision(not failed, explanation, reasons, taste)

    def _holds(self, name: str, answer: Mapping[str, Any]) -> bool:
        if squash(name) not in answer:
            raise Unreadable(f"lacks {name!r}")
        value = answer[squash(name)]
        if isinstance(value, dict) and "type" in value:
            raise Unreadable("repeats the schema")
        holds = preference(value) if self.pairwise else good_or_bad(value)
        if holds is None:
            expected = "1 or 2" if self.pairwise else "true or false"
            raise Unreadable(f"does not give {name!r} as {expected}")
        return holds


def _bullet(name: str, meaning: str) -> str:
    return f"- {name}: {meaning}".removesuffix(": ")


def _is_on_scale(score: str) -> bool:
    return re.fullmatch(r"[1-4](\.[0-9]+)?|5(\.0+)?", score) is not None


def _by_key(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that is given two values has none."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(squash(key), value) != value:
            found[squash(key)] = None
    return found


def _bare(text: str) -> str:
    """Without what changes when JSON is quoted."""
    return re.sub(r"""\\[nrt]|[\s"'\\]""", "", text).casefold()
