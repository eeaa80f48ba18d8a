"""Prints commands.md, from the commands' own help. `make docs` writes it."""

from collections.abc import Iterator

import click

from gatewright.cli import cli


def contexts(context: click.Context) -> Iterator[click.Context]:
    yield context
    for name, command in sorted(getattr(context.command, "commands", {}).items()):
        yield from contexts(click.Context(command, context, name))


def reference() -> str:
    root = click.Context(cli, info_name="gatewright", terminal_width=100, **cli.context_settings)
    sections = [
        f"## {each.command_path}\n\n```text\n{each.get_help()}\n```\n" for each in contexts(root)
    ]
    return "\n".join(["# Commands\n\nGenerated from `--help` by `make docs`.\n", *sections])


if __name__ == "__main__":
    print(reference(), end="")
