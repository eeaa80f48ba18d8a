"""Small things that several test modules need."""

import subprocess
import time

SUMS = [
    {"id": f"sum-{a}", "question": f"What is {a} + {b}?", "answer": str(a + b)}
    for a, b in ((17, 25), (3, -11), (600, 650), (2, 3))
]


def with_references(cases, layout="{}"):
    return [{**case, "reference": layout.format(case["answer"])} for case in cases]


def found(result, kind=None, proven=None):
    """The findings by family."""
    return {
        each.family: each
        for each in result.findings
        if kind in (None, each.kind) and proven in (None, each.proven)
    }


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")
