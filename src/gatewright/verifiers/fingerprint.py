"""The hash that ties a run to the exact verifier that made it."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path


def fingerprint(settings: object, files: Iterable[Path] = ()) -> str:
    """Paths are left out, so that the same code in another checkout has the same hash."""
    digests = []
    for path in files:
        if path.is_file():
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return hashlib.sha256(json.dumps([settings, sorted(digests)]).encode()).hexdigest()[:16]
