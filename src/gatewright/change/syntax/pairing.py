"""Which statement of the new file is which of the old, a definition at a time."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from gatewright.change.syntax.source import Unit

# Past this many statements on a side, one is compared only with those near its own place.
_NEAR = 40
_ALIKE = 0.45
_SAME_KIND = 0.2


def matching(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """The indices of a long common subsequence, in order."""
    shortest = min(len(old), len(new))
    head = next((at for at in range(shortest) if old[at] != new[at]), shortest)
    tail = next((at for at in range(shortest - head) if old[~at] != new[~at]), shortest - head)
    yield from ((at, at) for at in range(head))
    middle = old[head : len(old) - tail], new[head : len(new) - tail]
    # Among many, a line that is everywhere would make the search quadratic.
    matcher = SequenceMatcher(None, *middle, autojunk=len(middle[1]) > 500)
    for first, second, size in matcher.get_matching_blocks():
        yield from ((head + first + at, head + second + at) for at in range(size))
    yield from ((len(old) - at, len(new) - at) for at in range(tail, 0, -1))


def gaps(matches: Sequence[tuple[int, int]], old: int, new: int) -> Iterator[tuple[slice, slice]]:
    """What lies between the matches, in sequences of these lengths."""
    for first, last in pairwise([(-1, -1), *matches, (old, new)]):
        yield slice(first[0] + 1, last[0]), slice(first[1] + 1, last[1])


def pair_up(old_root: Unit, new_root: Unit) -> dict[Unit, Unit]:
    """Old to new. What is left out was removed, or added."""
    pairs: dict[Unit, Unit] = {}
    scopes = [(old_root, new_root)]
    while scopes:
        old, new = (list(each.family(into_definitions=False))[1:] for each in scopes.pop())
        found = _Scope(old, new).pairs
        pairs |= found
        scopes += [(first, second) for first, second in found.items() if first.name or second.name]
    # Moved to another definition, as when a helper is split off.
    taken = set(pairs.values())
    gone = [each for each in list(old_root.family())[1:] if each not in pairs]
    come = [each for each in list(new_root.family())[1:] if each not in taken]
    return pairs | dict(_equal(gone, come, lambda each: each.key if each.texts("read") else each))


def _equal(
    old: Sequence[Unit], new: Sequence[Unit], key: Callable[[Unit], Hashable]
) -> Iterator[tuple[Unit, Unit]]:
    waiting: defaultdict[Hashable, deque[Unit]] = defaultdict(deque)
    for unit in new:
        waiting[key(unit)].append(unit)
    return ((unit, queue.popleft()) for unit in old if (queue := waiting[key(unit)]))


class _Scope:
    """The surest matches go first: unchanged in place, unchanged elsewhere, by name, then alike."""

    def __init__(self, old: list[Unit], new: list[Unit]) -> None:
        self._old, self._new = old, new
        in_place = list(matching([each.key for each in old], [each.key for each in new]))
        self.pairs = {old[first]: new[second] for first, second in in_place}
        self.pairs.update(_equal(*self._left(), lambda each: each.key))
        self._pair_by_name()
        taken = set(self.pairs.values())
        for was, now in gaps(in_place, len(old), len(new)):
            gone = [each for each in old[was] if each not in self.pairs]
            come = [each for each in new[now] if each not in taken]
            self._pair_alike(gone, come, 0.0)
        self._pair_alike(*self._left(), _ALIKE + _SAME_KIND)

    def _left(self) -> tuple[list[Unit], list[Unit]]:
        taken = set(self.pairs.values())
        return (
            [each for each in self._old if each not in self.pairs],
            [each for each in self._new if each not in taken],
        )

    def _pair_by_name(self) -> None:
        """Overloads share a name, and are told apart by their likeness."""
        named: defaultdict[str, tuple[list[Unit], list[Unit]]] = defaultdict(lambda: ([], []))
        for side, units in enumerate(self._left()):
            for unit in units:
                named[unit.name][side].append(unit)
        for name, (gone, come) in named.items():
            if name:
                self._pair_alike(gone, come, -1.0)

    def _pair_alike(self, gone: list[Unit], come: list[Unit], above: float) -> None:
        scored = []
        for first, old in enumerate(gone):
            middle = first * len(come) // len(gone)
            for second in range(max(0, middle - _NEAR), min(len(come), middle + _NEAR)):
                if (likeness := _likeness(old, come[second])) > above:
                    scored.append((-likeness, abs(second - middle), first, second))
        used = set()
        for *_, first, second in sorted(scored):
            if gone[first] not in self.pairs and second not in used:
                self.pairs[gone[first]] = come[second]
                used.add(second)


def _likeness(old: Unit, new: Unit) -> float:
    """Zero where one cannot be an edit of the other."""
    if bool(old.name) != bool(new.name):
        return 0.0
    first, second = (
        frozenset().union(*(each.words for each in unit.family())) if unit.name else unit.words
        for unit in (old, new)
    )
    shared = 2 * len(first & second) / (len(first) + len(second) or 1)
    if ("import" in old.node.type) != ("import" in new.node.type):
        return 0.0
    if _kind(old) != _kind(new):  # only where none of its own kind is left
        return shared * _SAME_KIND * 0.9 if shared >= _ALIKE else 0.0
    # Two calls with nothing in common are two statements. Two returns in one place are one.
    is_one = old.node.type != "expression_statement" or _blanked(old) == _blanked(new)
    return shared + _SAME_KIND if shared or is_one else 0.0


def _kind(unit: Unit) -> tuple[str, bool]:
    return unit.node.type, bool(unit.texts("bound"))


def _blanked(unit: Unit) -> list[str]:
    """Its shape without the names, if it has any."""
    names = set(unit.texts("read", "bound", "member"))
    return ["" if each in names else each for each in unit.shape]
