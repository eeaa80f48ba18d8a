import sys
from pathlib import Path

import pytest

# The benchmarks are scripts that import their neighbours, and no package.
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "benchmarks"))


@pytest.fixture(scope="session")
def graders():
    import zoo

    if not (zoo.DEFAULT_ZOO / "known.jsonl").is_file():
        pytest.skip("the grader zoo is not in ../shared/zoo")
    return list(zoo.load_zoo(zoo.DEFAULT_ZOO).values())
