"""A file as statements and comments, and what a change did to them."""

from gatewright.change.syntax.edit import Edit
from gatewright.change.syntax.grammar import grammar_for, require_parsers
from gatewright.change.syntax.reading import parse
from gatewright.change.syntax.source import Comment, Source, Token, Unit, text_of

__all__ = [
    "Comment",
    "Edit",
    "Source",
    "Token",
    "Unit",
    "grammar_for",
    "parse",
    "require_parsers",
    "text_of",
]
