"""The names under which a file knows `Any`, `cast` and their like."""

import re
from collections.abc import Iterable

from gatewright.change.syntax import Source
from gatewright.change.syntax.imports import imports_in

_TYPING = ("typing", "typing_extensions", "_typeshed", "builtins")
# Of a whole line, for git to search the other files with.
ANY_ALIAS = (
    r"^(export |declare )*(type )?([A-Za-z_][A-Za-z0-9_]*)(<.*>|: [A-Za-z_.]*TypeAlias)? = "
    r"""["']?(any|([a-z_]+\.)?Any)["']?;? *((#|//).*)?$"""
)


def names_for(source: Source, originals: Iterable[str]) -> set[str]:
    """By import, or by `Loose = Any`. Another library's class of the same name is not meant."""
    names = set(originals)
    for each in imports_in(source):
        if each.original not in originals:
            continue
        is_foreign = each.original in ("Any", "cast") and each.module not in _TYPING
        if is_foreign and not re.search(r"^\.|typ|compat", each.module):
            names.discard(each.name)
        else:
            names.add(each.name)
    # In TypeScript, a function may be called `any` and the type remain.
    names -= {unit.name for unit in source.units if unit.children} - {"any"}
    for unit in source.units:
        texts = [each.text.strip('"') for each in unit.tokens]
        is_alias = "=" in texts[:-1] and len(texts) - texts.index("=") in (2, 4)
        if is_alias and texts[-1] in names and texts[-2] in "=.":
            names.update([unit.name] if unit.name else unit.texts("bound", "type")[:1])
    return names


def typing_modules(source: Source) -> set[str]:
    imported = (each.name for each in imports_in(source) if each.original in _TYPING)
    return {*_TYPING, *imported}


def last_name(dotted: str, modules: set[str]) -> str:
    """`cast` for `t.cast`, and nothing for `column.cast`."""
    owner, _, name = "".join(dotted.split()).rpartition(".")
    return name if not owner or owner in modules or "import" in owner else ""
