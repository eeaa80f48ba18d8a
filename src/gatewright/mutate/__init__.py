"""Typed answers, their slots, and edits to both. Pure text in, pure text out."""

from gatewright.mutate.answer import Answer, Context, Dial, Edit, Spelling, Wrong
from gatewright.mutate.harmless import is_harmless
from gatewright.mutate.reading import read_answer
from gatewright.mutate.slot import Slot

__all__ = [
    "Answer",
    "Context",
    "Dial",
    "Edit",
    "Slot",
    "Spelling",
    "Wrong",
    "is_harmless",
    "read_answer",
]
