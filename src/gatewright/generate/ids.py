"""Short ids for a model to read and write, in place of real ones that it would garble."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any

from gatewright.core import InputError

_ID_KEY = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid)s?$)|[a-z\d](?:Id|ID)s?$")


class UnknownId(InputError):
    """A reply names an id that its contract does not have."""


class ShortIds:
    """Covers each id that `contract` mentions: what stands under a key such as `id`, `word_id`,
    `parentIds` or one of `keys`, at any depth.

    A text id is replaced wherever it is a whole value or a mapping's key. A number is an id only
    under such a key, since elsewhere 3 may be just a count.
    """

    def __init__(self, contract: Any, keys: tuple[str, ...] = ()) -> None:
        self._keys = keys
        shown = json.dumps(contract, ensure_ascii=False, default=str)
        taken = set(re.findall(r"k\d+", shown.casefold()))
        names = (name for number in count(1) if (name := f"k{number}") not in taken)
        self._short = dict(zip(dict.fromkeys(self._ids_in(contract, False)), names, strict=False))
        self._real = {short: real for real, short in self._short.items()}

    def encode(self, value: Any) -> Any:
        def shortened(leaf: Any, is_id: bool) -> Any:
            if is_id and leaf not in self._short:
                raise UnknownId(f"The id {leaf!r} is not in the contract.")
            return self._short.get(leaf, leaf) if is_id or isinstance(leaf, str) else leaf

        return self._mapped(value, shortened, False)

    def decode(self, value: Any) -> Any:
        """Raises an InputError for an id that the model made up."""

        def restored(leaf: Any, is_id: bool) -> Any:
            short = str(leaf).strip().casefold() if is_id else leaf
            if is_id and short not in self._real:
                raise UnknownId(f"The id {leaf!r:.40} is none of those given.")
            return self._real.get(short, leaf)

        return self._mapped(value, restored, False)

    def _names_ids(self, key: object) -> bool:
        return key in self._keys or bool(_ID_KEY.search(str(key)))

    def _ids_in(self, value: Any, is_id: bool) -> Iterator[str | int]:
        if isinstance(value, Mapping):
            for key, child in value.items():
                yield from self._ids_in(child, self._names_ids(key))
        elif isinstance(value, list | tuple):
            for child in value:
                yield from self._ids_in(child, is_id)
        elif is_id and _can_be_id(value):
            yield value

    def _mapped(self, value: Any, change: Callable[[Any, bool], Any], is_id: bool) -> Any:
        if isinstance(value, Mapping):
            return {
                self._mapped_key(key, change): self._mapped(child, change, self._names_ids(key))
                for key, child in value.items()
            }
        if isinstance(value, list | tuple):
            return [self._mapped(child, change, is_id) for child in value]
        return change(value, is_id) if _can_be_id(value) else value

    def _mapped_key(self, key: Any, change: Callable[[Any, bool], Any]) -> Any:
        return key if self._names_ids(key) else change(key, False)


def _can_be_id(value: object) -> bool:
    return isinstance(value, str | int) and not isinstance(value, bool) and value != ""
