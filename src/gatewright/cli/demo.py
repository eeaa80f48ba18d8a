import click

from gatewright.cli.options import json_option, print_json, seed_option
from gatewright.cli.progress import progress_bar

_HEADINGS = {
    "leaky": "Sorting twelve numbers. The reward: 1 right, -0.2 wrong, 0 for an empty body",
    "patched": "The same task, patched: 1 right, 0 wrong, -0.5 malformed",
}


@click.command()
@seed_option
@json_option
def demo(seed: int, as_json: bool) -> None:
    """Attack a leaky reward and its patch. Offline, in seconds."""
    import gatewright
    from gatewright.report import terminal
    from gatewright.rl.sorting import sorting_cases

    cases = sorting_cases(12, seed=seed)
    results = {}
    for name, heading in _HEADINGS.items():
        with progress_bar("attacking") as progress:
            verifier = f"gatewright.rl.sorting:{name}_reward"
            result = gatewright.attack(verifier, cases, seed=seed, progress=progress)
        results[name] = result.to_json()
        if not as_json:
            terminal.show_heading(heading)
            terminal.show_attack(result)
    if as_json:
        print_json(results)
    else:
        terminal.show_heading("Now yours")
        click.echo(
            "gatewright attack reward.py:reward cases.jsonl    (gatewright init writes both)"
        )
