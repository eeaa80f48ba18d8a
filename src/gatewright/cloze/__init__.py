"""Gap exercises with one right answer: written by a model, verified, and repaired gap by gap."""

from gatewright.cloze.mutators import plant
from gatewright.cloze.verifier import cloze_verifier

__all__ = ["cloze_verifier", "plant"]
