"""Verifiers whose truth is known: LEAKY ones have one planted hole, SOUND ones have none.

Witnesses are listed apart from the verifiers, so a search that reads a verifier's source for
literals cannot find them there.
"""

from specimens.catalogue import LEAKY, SOUND, Specimen

__all__ = ["LEAKY", "SOUND", "Specimen"]
