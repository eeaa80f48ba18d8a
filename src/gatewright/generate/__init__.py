"""Generation under hard constraints: a mask on the vocabulary, a ladder of checks, short ids."""

from gatewright.generate.ids import ShortIds
from gatewright.generate.text import generate
from gatewright.generate.vocabulary import Vocabulary

__all__ = ["ShortIds", "Vocabulary", "generate"]
