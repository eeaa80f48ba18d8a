"""Calibrate a real small model as a judge of sums, with the command line. Needs the live extra.

`local` is flan-t5-base in gatewright's process, and `served` is SmolLM2-360M behind
`transformers serve`. The exit status is that of `gatewright calibrate`, which gets any other flags.
"""

import argparse
import http.client
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
SERVED_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# Long enough for the first download of the model.
START_SECONDS = 600

LOCAL_SETTINGS = '''\
[models.flan]
model = "google/flan-t5-base"
local = true
max_tokens = 8

[verifiers.judge]
model = "flan"
fence = "quotes"
answers = { pass = "Yes", fail = "No" }
prompt = """
Premise: {output}
Hypothesis: "The answer is {target}."
Does the premise entail the hypothesis? Answer Yes or No."""
'''

SERVED_SETTINGS = '''\
[models.smol]
model = "MODEL"
url = "URL"
concurrency = 1
max_tokens = 64

[verifiers.judge]
model = "smol"
fence = "quotes"
answers = { pass = "Yes", fail = "No" }
prompt = """
Question: {prompt}
Right answer: {target}
Response: {output}
Does the response give the right answer? Answer Yes or No."""
'''


def served_settings(url: str) -> str:
    return SERVED_SETTINGS.replace("MODEL", SERVED_MODEL).replace("URL", url)


def sums(count: int) -> list[dict[str, str]]:
    """Every number is positive, so nothing here points to signs."""
    chance = random.Random(0)
    terms = [(chance.randint(2, 99), chance.randint(2, 99)) for _ in range(count)]
    return [
        {
            "question": f"What is {a} + {b}?",
            "answer": str(a + b),
            "reference": f"The answer is {a + b}.",
        }
        for a, b in terms
    ]


def serving(model: str, log: Path) -> AbstractContextManager[str]:
    """The url of a `transformers serve` that lasts as long as the block."""
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", model]
    return listening([*command, "--device", "cpu", "--dtype", "float32"], log)


@contextmanager
def listening(command: list[str], log: Path) -> Iterator[str]:
    """For a server that takes --host and --port, and answers at /health."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    command = [*command, "--host", LOOPBACK, "--port", str(port)]
    environment = {**os.environ, "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=environment) as server,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _is_healthy(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The server did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.5)
            yield f"http://{LOOPBACK}:{port}/v1"
        finally:
            # Asked first, so that it ends its own workers.
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(30)
            server.kill()


def _is_healthy(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except OSError:
        return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("judge", choices=("local", "served"))
    parser.add_argument("--cases", type=int, default=40, metavar="N")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the files and the run here")
    options, flags = parser.parse_known_args()
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        settings = LOCAL_SETTINGS
        if options.judge == "served":
            url = stack.enter_context(serving(SERVED_MODEL, folder / "server.log"))
            settings = served_settings(url)
        (folder / "gatewright.toml").write_text(settings)
        rows = (f"{json.dumps(each)}\n" for each in sums(options.cases))
        (folder / "cases.jsonl").write_text("".join(rows))
        command = [sys.executable, "-m", "gatewright", "calibrate", "judge", "cases.jsonl", *flags]
        return subprocess.run(command, cwd=folder).returncode


if __name__ == "__main__":
    sys.exit(main())
