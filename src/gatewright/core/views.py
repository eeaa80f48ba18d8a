"""How a record shows in a notebook, and becomes a data frame.

The views are built on top of the records, so they are found by their entry point.
"""

from functools import cache
from typing import Any


@cache
def views() -> Any:
    from importlib.metadata import entry_points

    return entry_points(group="gatewright.views")["notebook"].load()


class ShownInNotebooks:
    __slots__ = ()

    def _repr_html_(self) -> str:
        return str(views().as_html(self))
