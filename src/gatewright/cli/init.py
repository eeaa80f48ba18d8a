from pathlib import Path

import click

from gatewright.cli.options import json_option, print_json

_TEMPLATES = Path(__file__).with_name("recipes")
# The file that each recipe writes, and how its verifier is named.
_RECIPES = {
    "reward": ("reward.py", "reward.py:reward"),
    "trl": ("reward.py", "reward.py:accuracy_reward"),
    "verl": ("reward.py", "reward.py:compute_score"),
    "command": ("grader.js", "cmd:node grader.js"),
}


@click.command()
@click.argument("recipe", type=click.Choice(list(_RECIPES), case_sensitive=False), default="reward")
@json_option
def init(recipe: str, as_json: bool) -> None:
    """Write a small verifier with holes in it, cases and settings.

    RECIPE is a plain function (the default), TRL's or verl's signature, or a program in another
    language. No file is overwritten.
    """
    from gatewright.files.writing import write_text

    source, verifier = _RECIPES[recipe]
    settings = (_TEMPLATES / "settings.txt").read_text().replace("VERIFIER", verifier)
    contents = {
        source: (_TEMPLATES / f"{recipe}.txt").read_text(),
        "cases.jsonl": (_TEMPLATES / "cases.txt").read_text(),
        "gatewright.toml": settings,
    }
    kept = [name for name in contents if Path(name).exists() or Path(name).is_symlink()]
    written = [name for name in contents if name not in kept]
    for name in written:
        write_text(Path(name), contents[name])
    spelt = f"'{verifier}'" if " " in verifier else verifier
    command = f"gatewright attack {spelt} cases.jsonl"
    if as_json:
        print_json({"written": written, "kept": kept, "next": command})
        return
    for name in contents:
        click.echo(f"Kept {name}, which was already there" if name in kept else f"Wrote {name}")
    click.echo(f"\nNext: {command}")
