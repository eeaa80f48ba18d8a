import click

from gatewright.cli.rl import forecast, lab, watch


@click.group(commands=[forecast.forecast, watch.watch, lab.lab])
def rl() -> None:
    """Forecast whether RL will take a hole, and watch for it."""
