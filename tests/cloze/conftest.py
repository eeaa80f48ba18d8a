import json
from pathlib import Path

import pytest

import gatewright

CONTROLS = Path(gatewright.__file__).with_name("cli") / "recipes" / "cloze-controls.txt"


@pytest.fixture
def controls():
    return list(map(json.loads, CONTROLS.read_text().splitlines()))


@pytest.fixture
def exercise(controls):
    """Five gaps, on articles after dative prepositions."""
    return controls[0]["reference"]
