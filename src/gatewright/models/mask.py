"""Which tokens a grammar allows next. It goes by bytes, so a split character can be reached."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatewright.models.backend import NoReply
from gatewright.models.weights import first_line


class Masks:
    """Made once for a tokenizer. `width` is the output layer's, which may have spare ids."""

    def __init__(self, tokenizer: Any, width: int, ends: Sequence[int]) -> None:
        from llguidance import LLTokenizer

        self._width, size = width, max(width, len(tokenizer))
        try:
            self._tokens = LLTokenizer(_described(tokenizer), size, list(ends), slices=[])
        except ValueError as error:
            why = f"llguidance cannot read the tokenizer: {first_line(error)}"
            raise NoReply("no-score", why) from None

    def start(self, grammar: str) -> "Mask":
        from llguidance import LLMatcher

        matcher = LLMatcher(self._tokens, grammar, log_level=0)
        if matcher.is_error():
            why = matcher.get_error().partition("\n")[0]
            raise NoReply("no-score", f"llguidance cannot compile the grammar: {why}")
        return Mask(matcher, self._width)

    def text_of(self, tokens: Sequence[int]) -> str:
        """Of the bytes that the grammar saw: a tokenizer's own decoding may tidy spaces away."""
        text: str = self._tokens.decode_str(list(tokens))
        return text


def _described(tokenizer: Any) -> str:
    """As llguidance reads it, which knows only one of the two ways to declare sentencepiece."""
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise ValueError("it is not one of the tokenizers library")
    description = json.loads(tokenizer.backend_tokenizer.to_str())
    description |= {"padding": None, "truncation": None}
    if (decoder := description["decoder"]) and decoder["type"] == "Metaspace":
        space = {"type": "Replace", "pattern": {"String": decoder["replacement"]}, "content": " "}
        description["decoder"] = {"type": "Sequence", "decoders": [space, {"type": "ByteFallback"}]}
        # It tokenizes the bytes that a grammar forces, and these steps would drop a lone space.
        piece = {"type": "Replace", "pattern": {"String": " "}, "content": decoder["replacement"]}
        description |= {"normalizer": piece, "pre_tokenizer": None}
    return json.dumps(description)


class Mask:
    """Follows one text as it is written."""

    def __init__(self, matcher: Any, width: int) -> None:
        self._matcher, self._width = matcher, width

    def allowed(self) -> NDArray[np.bool_]:
        """Once the text is complete, or can go no further, that is only an end token."""
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        return np.unpackbits(bits, count=self._width, bitorder="little").view(np.bool_)

    def advance(self, token: int) -> None:
        self._matcher.consume_token(token)

    def copy(self) -> "Mask":
        return Mask(self._matcher.deep_copy(), self._width)
