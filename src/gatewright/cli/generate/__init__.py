import click

from gatewright.cli.generate import cards, cloze, text


@click.group(commands=[text.text, cards.cards, cloze.cloze])
def generate() -> None:
    """Write text, cards or exercises under hard constraints."""
