"""What the tests with real models need. CI sets REQUIRE_LIVE, so that there they cannot skip."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

LOCAL = ("torch", "transformers")
SERVING = (*LOCAL, "accelerate", "fastapi", "uvicorn")


def require(modules):
    if missing := [name for name in modules if not find_spec(name)]:
        _give_up(", ".join(missing))


def peer(name):
    """The environment that `make peers` builds from tests/peers/NAME.txt."""
    folder = Path(__file__).parents[2] / ".venv" / "peers" / name
    if not (folder / "installed").exists():
        _give_up(f"the {name} environment")
    return folder


def _give_up(needed):
    give_up = pytest.fail if os.environ.get("REQUIRE_LIVE") else pytest.skip
    give_up(f"needs {needed}: run make test-live")
