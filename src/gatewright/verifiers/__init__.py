"""Anything to a Verifier."""

from gatewright.verifiers.resolve import VerifierLike, combine, load_model, load_verifier, opened
from gatewright.verifiers.scale import FLOOR_OUTPUTS, Scale, learn_scale

__all__ = [
    "FLOOR_OUTPUTS",
    "Scale",
    "VerifierLike",
    "combine",
    "learn_scale",
    "load_model",
    "load_verifier",
    "opened",
]
