"""Comments that a checker or a linter obeys. One that only mentions such a comment is prose."""

import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

from gatewright.change.syntax import Comment, Source

_PYTHON = re.compile(
    r"""(?x) \#\s* (?P<name>
        (type|pyright|basedpyright|ty|pyrefly|zuban) \s*:\s* ignore(-errors)?
        | pyre-(ignore(-all-errors)?|fixme|unsafe)
        | (pytype|pylint) \s*:\s* (disable[\w-]*|skip-file)
        | ((ruff|flake8) \s*:\s*)? (?i:noqa)
        | pyright \s*:\s* (basic|standard|\w+\s*=\s*(?i:false|none|warning|information))
    ) (?![\w"'`-]) \s* (\[(?P<codes>[^\]]*)\] | [:=]\s*(?P<rules>[\w-]+(\s*,\s*[\w-]+)*))?"""
)
# mypy takes these from the file's lines, so one inside a string works too.
_MYPY_FLAGS = re.compile(r"# mypy: *(?!strict|disallow|warn|check|enable)[\w-]+ *(=|,|\r?$).*")
_TYPESCRIPT = re.compile(
    r"""(?ix) [/*\s]* (?P<name>
        @ts-(ignore|expect-error|nocheck) | (eslint|oxlint)-disable[\w-]* | tslint:disable[\w-]*
        | (biome|deno-lint)-ignore[\w-]* | @deno-types | eslint(?=\s+\S+:\s*"?(off|0))
    )"""
)
TYPE_COMMENT = re.compile(r"#\s*type:\s*(?!ignore)(?=[\w(][^ ]*(?:$|[,\]] | ->| \|))(.*)")


class Directive(NamedTuple):
    """`line` is that of the code it acts on. No `codes` means all of them."""

    name: str
    codes: frozenset[str]
    line: int
    written_at: int


def directives_in(source: Source) -> Iterator[Directive]:
    code_lines = sorted({line for unit in source.units for line in unit.lines})
    for comment in source.comments:
        following = code_lines[(at := bisect(code_lines, comment.line - 1)) : at + 1] or [
            comment.line
        ]
        for found in _matches(source, comment):
            groups = found.groupdict()
            codes = re.findall(r"[\w-]+", groups.get("codes") or groups.get("rules") or "")
            name = re.sub(r":\s*", ": ", found["name"])
            # Above all code, it may act on the whole file, whatever comes to stand below it.
            is_header = not code_lines or comment.line < code_lines[0]
            line = comment.line if is_header and "ts-" not in name.replace("ts-no", "") else None
            yield Directive(name, frozenset(codes), line or following[0], comment.line)
    if source.grammar.is_python:
        for number, text in enumerate(source.lines, 1):
            if flags := _MYPY_FLAGS.match(text):
                yield Directive(flags[0].strip("# \r"), frozenset(), number, number)


def prose_of(source: Source, comment: Comment) -> str:
    """What is left of a comment without its directive, and the excuse that follows one."""
    if source.grammar.is_python and (
        _MYPY_FLAGS.match(comment.text) or TYPE_COMMENT.match(comment.text)
    ):
        return ""
    found = next(_matches(source, comment), None)
    return comment.text[: found.start()].rstrip() if found else comment.text


def _matches(source: Source, comment: Comment) -> Iterator[re.Match[str]]:
    text = comment.text
    if comment.node.type != "comment":
        return
    if not source.grammar.is_python:
        # tsc reads the last line of a block, and linters the first.
        places = dict.fromkeys((0, text.rfind("\n") + 1))
        yield from filter(None, (_TYPESCRIPT.match(text, at) for at in places))
        return
    is_header = not source.units or comment.line < source.units[0].line
    for found in _PYTHON.finditer(text):
        is_bare = not text[found.end() :].partition("#")[0].strip()
        if comment.is_trailing or (found.start() == 0 and (is_bare or is_header)):
            yield found
