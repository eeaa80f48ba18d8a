"""Charts as inline SVG, in the page's own colours, so that they follow light and dark."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Stand-ins for the page's variables, which matplotlib cannot name.
INK, QUIET, LINE, GOOD, BAD = "#010101", "#020202", "#030303", "#040404", "#050505"
_VARIABLES = {INK: "--ink", QUIET: "--quiet", LINE: "--line", GOOD: "--pass", BAD: "--fault"}
MARKERS = "osD^vPX*<>phd"
_STYLE: dict[Any, Any] = {
    **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), QUIET),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "text.parse_math"), False),
    "axes.grid": True,
    "grid.color": LINE,
    "svg.fonttype": "none",
    "svg.hashsalt": "gatewright",
}


@contextmanager
def drawing(height: float = 3.2) -> Iterator["Axes"]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, in fonts that matplotlib does not have.
        warnings.filterwarnings("ignore", "Glyph")
        yield Figure(figsize=(7, height)).subplots()


def as_svg(axes: "Axes") -> str:
    text = io.StringIO()
    figure: Any = axes.figure
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text, format="svg", transparent=True, bbox_inches="tight", metadata=no_metadata)
    # Its style sheet would apply to all of a notebook. report.css has the same rule.
    svg = re.sub(r"(?s)<style.*?</style>", "", text.getvalue(), count=1)
    for stand_in, variable in _VARIABLES.items():
        svg = svg.replace(f": {stand_in}", f": var({variable})")
    return svg[svg.index("<svg") :]
