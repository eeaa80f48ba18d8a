from pathlib import Path

import pytest

SOURCE = "def get_assert(output, context=None, mode=''): return True"


@pytest.mark.parametrize(
    "verifier",
    ["check.py:get_assert", "check:get_assert", "file://check.py", "check.py:get_assert(mode=':')"],
)
def test_no_spelling_lets_a_verifier_be_written_over(cli, write, verifier):
    write("check.py", SOURCE)
    done = cli("score", verifier, write("cases.jsonl", [{"output": "a"}]), "--verdicts", "check.py")
    assert done.returncode == 2 and Path("check.py").read_text() == SOURCE
