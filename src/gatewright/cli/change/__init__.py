import click

from gatewright.cli.change import check, controls, run


@click.group(commands=[check.check, controls.controls, run.run])
def change() -> None:
    """Gate code changes that a model wrote, in Python or TypeScript."""
