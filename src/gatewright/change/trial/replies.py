"""A model's reply into a tree: search-and-replace blocks, a diff, or a whole file."""

import re
from collections.abc import Mapping

from gatewright.change.patches import applied
from gatewright.change.reasons import Reason, Unusable, excerpt
from gatewright.change.repository import Repository

_BLOCK = re.compile(r"(?ms)^<{5,9} ?SEARCH[ \t]*\n(.*?)^={5,9}[ \t]*\n(.*?)^>{5,9} ?REPLACE")
_FENCED = re.compile(r"(?ms)^(`{3,})[\w+-]*[ \t]*\n(.*?)^\1[ \t]*$")
_DIFF = re.compile(r"(?m)^--- .*\n\+\+\+ .*\n@@")
_PATH = re.compile(r"[\w./\[\]@-]+\.\w+")


def tree_of(repository: Repository, base: str, reply: str, files: Mapping[str, str]) -> str:
    """`files` are those that the model was shown. Raises Unusable."""
    reply = reply.rpartition("</think>")[2].replace("\r\n", "\n")
    blocks, fenced = list(_BLOCK.finditer(reply)), list(_FENCED.finditer(reply))
    if not blocks and _DIFF.search(reply):
        return applied(
            repository, base, "".join(e[2] for e in fenced if _DIFF.search(e[2])) or reply
        )
    if not blocks and (not fenced or "<<<<<" in reply):
        why = "The reply holds no complete edit. Write SEARCH/REPLACE blocks."
        raise Unusable(Reason("does-not-apply", next(iter(files)), 1, why))
    changed: dict[str, str] = {}
    path, end = next(iter(files)), 0
    for found in blocks or fenced:
        path, end = _path(reply[end : found.start()], files) or path, found.end()
        if path.startswith("/") or {"..", ".git"} & set(path.split("/")):
            raise Unusable(
                Reason("outside-repository", path, 1, "The path is outside the repository.")
            )
        old = files.get(path) or (repository.read(base, path) or b"").decode(
            errors="surrogateescape"
        )
        text = (
            changed.get(path, old).replace("\r\n", "\n")
            if "\r\n" in old
            else changed.get(path, old)
        )
        text = _replaced(path, text, found[1], found[2]) if blocks else found[2]
        changed[path] = text.replace("\n", "\r\n") if "\r\n" in old else text
    try:
        encoded = {path: text.encode(errors="surrogateescape") for path, text in changed.items()}
    except UnicodeError:
        raise Unusable(Reason("does-not-apply", path, 1, "The reply is not text.")) from None
    return repository.with_files(base, encoded)


def _path(above: str, files: Mapping[str, str]) -> str | None:
    """From the last line above a block. A line of prose can only name a file that was shown."""
    lines = [each.strip("`*#: \t") for each in above.splitlines() if not each.startswith("```")]
    last = next(filter(None, reversed(lines)), "")
    for word in _PATH.findall(last):
        if shown := [each for each in files if f"/{each}".endswith(f"/{word.removeprefix('./')}")]:
            return word if word in shown else shown[0]
    return last if _PATH.fullmatch(last) else None


def _replaced(path: str, text: str, search: str, replacement: str) -> str:
    if not search.strip() and not text:
        return replacement
    ending = "" if text.endswith("\n") else "\n"
    whole = f"\n{text}{ending}"
    # Whole lines if there are such, or else a part of one.
    for old, new in ((f"\n{search}", f"\n{replacement}"), (search.strip(), replacement.strip())):
        if old.strip() and whole.count(old) == 1:
            return whole.replace(old, new)[1:].removesuffix(ending)
    count = whole.count(search.strip()) if search.strip() else 0
    problem = f"occurs {count} times. Add lines to tell which" if count else "is not in the file"
    raise Unusable(
        Reason("does-not-apply", path, 1, f"The SEARCH text {excerpt(search)} {problem}.")
    )
