from typing import Any

import click

from gatewright.cli.options import (
    VERIFIER_HELP,
    known_options,
    page_option,
    protect,
    run_options,
    source_of,
)
from gatewright.cli.output import show
from gatewright.cli.progress import progress_bar

_EXIT_STATUS = {"same": 0, "differ": 1, "inconclusive": 3}


@click.command(epilog=VERIFIER_HELP)
@click.argument("first", metavar="VERIFIER")
@click.argument("second", metavar="VERIFIER")
@click.argument("cases")
@known_options
@page_option
@run_options
def compare(as_json: bool, out: str | None, **options: Any) -> int:
    """List where two verifiers disagree on the same outputs.

    Exits 1 on a disagreement that is not a known limit. Agreement is no evidence of quality.
    """
    import gatewright

    sources = [options["cases"], source_of(options["first"]), source_of(options["second"])]
    protect(sources, [out, options["save_known"]])
    protect([options["known"], options["save_known"]], [out])
    with progress_bar("comparing") as progress:
        run = gatewright.compare(progress=progress, **options)
    show(run, as_json, out)
    return _EXIT_STATUS[run.result["status"]]
