"""Where a verifier lives, by its spelling alone: the file may be gone, and nothing is loaded."""

import os
import re

_IN_FILE = re.compile(r"(?:file://)?(.*?\.py)([:(].*|)", re.DOTALL)


def file_and_rest(verifier: str) -> tuple[str, str]:
    """The Python file that it would be in, were it a function of the working directory."""
    if in_file := _IN_FILE.fullmatch(verifier):
        return os.path.expanduser(in_file[1]), in_file[2]  # noqa: PTH111
    module, colon, rest = verifier.partition(":")
    return f"{module.replace('.', '/')}.py" * bool(colon), colon + rest


def file_of(verifier: str) -> str:
    return file_and_rest(verifier)[0]
