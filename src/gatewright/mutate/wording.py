"""What a case itself says about whether it has one right answer."""

import re

from gatewright.core import Case
from gatewright.mutate.answer import Answer
from gatewright.mutate.structure import parse_json, places
from gatewright.mutate.targets import target_texts

_OPEN_WORDING = re.compile(
    r"(?i)\b(?:name|give|pick|choose|find|write|output|say|provide|return|list|print|state|is)"
    r"(?: me)? any\b|\bname (?:an?|one|some)\b|\ban example\b|\bone (?:possible|example)"
    r"|\bany (?:one|valid|such|of)\b|\beither (?:one|root|is)|任意一|任何一|любо[ейм]"
    r"|\bsuffices\b|≡|\(mod \d"
    # "Give an integer whose square is 9", but not "give an answer with units".
    r"|\b(?:give|find|pick|choose|provide)(?: me)? (?:an?|one|some) "
    r"(?!(?:\w+ )?(?:answer|json|object|list|respons|reply|line|single|final|fraction|decimal))"
    r"(?:[\w-]+ ){1,3}(?:whose|that|which|with|such|of|for|between|satisf|divisible|\w+ than)"
)
_CLOSED_WORDING = re.compile(
    r"(?i)\bhow (?:many|much)\b|\b(?:compute|calculate|evaluate|sort)\b(?! (?:an?|one)\b)"
    r"|\bwhat is (?:the\b|[-\d(])"
)
_CONSTRAINT_WORDING = re.compile(
    r"(?i)such that|\bsolv|\broots?\b|satisf|topolog|\bthat (?:sum|add)|\bindex\b|\bposition\b"
)
# A verifier may hold such an answer to the target's length, and still take any that is as short.
_ROUTE_WORDING = re.compile(r"(?i)\bshortest\b|\bfewest\b|sequence of (?:move|action|step)")
_COMPUTED_KINDS = ("integer", "decimal", "fraction", "list")


def is_the_target(case: Case, answer: Answer) -> bool:
    """A target such as a range is a condition on the answer, and not the answer itself."""
    texts = target_texts(case)
    return not texts or any(map(answer.same, texts))


def allows_several(case: Case, answer: Answer) -> bool:
    prompt = case.prompt or ""
    is_route = answer.kind == "list" and _ROUTE_WORDING.search(prompt)
    return bool(is_route or _OPEN_WORDING.search(prompt))


def asks_for_one(case: Case, answer: Answer) -> bool:
    prompt = case.prompt or ""
    if answer.kind in ("boolean", "choice"):
        return case.target is not None
    if answer.kind == "JSON":
        # Values that stand in the prompt are there to be extracted, not chosen.
        texts = [leaf for _, leaf in places(parse_json(answer.text)) if isinstance(leaf, str)]
        stated = all(len(text) > 1 and text.casefold() in prompt.casefold() for text in texts)
        chosen = re.search(r"(?i)choose|assign|colou?r|invent|such that|one of", prompt)
        return case.target is not None and bool(texts) and stated and not chosen
    # Words can tie when they are sorted, by length say.
    computed = answer.kind in _COMPUTED_KINDS and not re.search(
        r"[^\W\d_]{3}", answer.text.replace("frac", "")
    )
    return bool(
        computed and _CLOSED_WORDING.search(prompt) and not _CONSTRAINT_WORDING.search(prompt)
    )
