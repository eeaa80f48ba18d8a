"""What the tests with real models need. CI sets REQUIRE_LIVE, so that there they cannot skip."""

import os
from importlib.util import find_spec

import pytest

LOCAL = ("torch", "transformers")
SERVING = (*LOCAL, "accelerate", "fastapi", "uvicorn")


def require(modules):
    if missing := [name for name in modules if not find_spec(name)]:
        give_up = pytest.fail if os.environ.get("REQUIRE_LIVE") else pytest.skip
        give_up(f"needs {', '.join(missing)}: run make test-live")
