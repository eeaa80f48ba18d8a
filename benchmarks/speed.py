"""Speed and scale, each as a ratio to a plain baseline in the same run.

    python benchmarks/speed.py [score] [inspect] [workers] [scale] [judge] [help]

Every time is that of a whole command, start-up included. The commands of a comparison take turns,
and the median of their ratios is reported. Exits 1 if a target is missed.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

GATEWRIGHT = str(Path(sys.executable).with_name("gatewright"))
WORDS = ("she", "sells", "each", "box", "for", "twice", "the", "price", "so", "in", "all", "and")
# Words in a prompt and in an output.
SHAPES = {"short": (4, 0), "long": (45, 90)}
IN_FLIGHT = 64

REWARDS = """\
import time


def trivial(output, answer):
    return float(output.endswith(answer))


def busy(output, answer):
    until = time.process_time() + 0.001
    while time.process_time() < until:
        pass
    return trivial(output, answer)
"""
PLAIN = """\
import json
import sys

import rewards

reward = getattr(rewards, sys.argv[1])
with open(sys.argv[2]) as source, open("plain.jsonl", "w") as scored:
    for line in source:
        row = json.loads(line)
        row["reward"] = reward(row["output"], row["answer"])
        scored.write(json.dumps(row) + "\\n")
"""
# No model and no solver, only `score` on outputs that are already there. The log is not saved:
# write_eval_log's time grows with the square of the samples, and would drown that of scoring.
INSPECT = """\
import json
import sys

import inspect_ai
from inspect_ai.log import EvalConfig, EvalDataset, EvalLog, EvalSample, EvalSpec
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score, mean, scorer

import rewards


@scorer(metrics=[mean()])
def trivial():
    async def score(state, target):
        return Score(value=rewards.trivial(state.output.completion, target.text))

    return score


samples = [
    EvalSample(
        id=row["id"], epoch=1, input=row["question"], target=row["answer"],
        output=ModelOutput.from_content("none/none", row["output"]),
    )
    for row in map(json.loads, open(sys.argv[1]))
]
spec = EvalSpec(
    created="2000-01-01T00:00:00", task="speed", model="none/none",
    dataset=EvalDataset(), config=EvalConfig(),
)
log = EvalLog(status="success", eval=spec, samples=samples)
log = inspect_ai.score(log, trivial(), display="none", copy=False)
assert log.results.scores[0].scored_samples == len(samples)
"""
JUDGE = """\
[models.mock]
url = "http://127.0.0.1:{port}/v1"
model = "scripted"
concurrency = {in_flight}

[verifiers.judge]
model = "mock"
prompt = "{{prompt}} {{target}} {{output}}"
criteria = {{ correct = "It is right." }}
"""


class Figure(NamedTuple):
    name: str
    measured: str
    is_met: bool


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    printed: str


def cases(count: int, shape: str = "short") -> str:
    """Two rows in three are right."""
    path, chance = Path(f"{shape}-{count}.jsonl"), random.Random(0)
    if not path.exists():
        with path.open("w") as file:
            for number in range(count):
                asked, said = (" ".join(chance.choices(WORDS, k=each)) for each in SHAPES[shape])
                given = number + (number % 3 == 2)
                row = {"id": f"q{number}", "question": f"{asked}?", "answer": str(number)}
                file.write(json.dumps({**row, "output": f"{said} #### {given}"}) + "\n")
    return str(path)


def cost_of(*command: str) -> Cost:
    """Memory is the peak of the largest process. Each run has a store of its own."""
    with tempfile.TemporaryDirectory(dir=".") as home, tempfile.TemporaryFile("w+") as out:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, env={**os.environ, "GATEWRIGHT_HOME": home})
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        out.seek(0)
        return Cost(seconds, usage.ru_maxrss / 1000, out.read())


def plain(reward: str, path: str) -> float:
    return cost_of(sys.executable, "plain.py", reward, path).seconds


def scored(verifier: str, count: int, shape: str = "short", workers: int = 1) -> Cost:
    command = GATEWRIGHT, "score", verifier, cases(count, shape), "--workers", str(workers)
    cost = cost_of(*command, "--json")
    rate = json.loads(cost.printed)["pass_rate"]
    if (rate["count"], rate["total"]) != (count - count // 3, count):
        raise RuntimeError(f"A wrong pass rate: {rate}")
    return cost


def ratio(over: Callable[[], float], under: Callable[[], float], turns: int) -> tuple[float, str]:
    times = [(over(), under()) for _ in range(turns)]
    ratios = [first / second for first, second in times]
    first, second = map(statistics.median, zip(*times, strict=True))
    middle = statistics.median(ratios)
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    return middle, f"{middle:.2f} ({spread}; {first:.3f} s and {second:.3f} s)"


def score_figures(options: argparse.Namespace) -> Iterator[Figure]:
    for shape in SHAPES:
        path = cases(options.rows, shape)
        times, said = ratio(
            lambda shape=shape: scored("rewards.py:trivial", options.rows, shape).seconds,
            lambda path=path: plain("trivial", path),
            options.turns,
        )
        size = Path(path).stat().st_size // options.rows
        yield Figure(f"score over a plain script, {size} bytes a row, at most 6", said, times <= 6)


def inspect_figures(options: argparse.Namespace) -> Iterator[Figure]:
    count = options.inspect_rows or options.rows
    cost_of(sys.executable, "with_inspect.py", cases(10))  # to compile Inspect's bytecode
    times, said = ratio(
        lambda: cost_of(sys.executable, "with_inspect.py", cases(count)).seconds,
        lambda: statistics.median(scored("rewards.py:trivial", count).seconds for _ in range(3)),
        turns=1,
    )
    yield Figure(f"Inspect over score, {count:,} rows, at least 20", said, times >= 20)


def workers_figures(options: argparse.Namespace) -> Iterator[Figure]:
    count = options.rows // 10
    times, said = ratio(
        lambda: plain("busy", cases(count)),
        lambda: scored("rewards.py:busy", count, workers=2).seconds,
        min(options.turns, 3),
    )
    yield Figure("a plain loop over two workers, 1 ms a call, at least 1.6", said, times >= 1.6)


def scale_figures(options: argparse.Namespace) -> Iterator[Figure]:
    peaks: dict[int, float] = {}

    def seconds(count: int) -> float:
        cost = scored("rewards.py:trivial", count, "long")
        peaks[count] = max(peaks.get(count, 0), cost.megabytes)
        return cost.seconds

    few, many = options.rows // 2, options.rows * 5
    times, said = ratio(lambda: seconds(many), lambda: seconds(few), min(options.turns, 3))
    yield Figure(f"{many:,} rows over {few:,}, at most 11", said, times <= 11)
    megabytes = f"{peaks[few]:.0f} and {peaks[many]:.0f}"
    yield Figure("their peak memory in MB, under 500", megabytes, peaks[many] < 500)


class ScriptedServer:
    """Accepts every output, after `delay` seconds."""

    def __init__(self, delay: float) -> None:
        self.delay = delay
        self.in_flight = self.peak = 0
        self.first = self.last = 0.0
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(
            asyncio.start_server(self._answer, "127.0.0.1", 0, backlog=256)
        )
        self.port = server.sockets[0].getsockname()[1]
        self._server = server
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        message = {"role": "assistant", "content": '{"correct": true}'}
        usage = {"prompt_tokens": 200, "completion_tokens": 5}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice], "usage": usage}).encode()
        reply = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s"
        with suppress(asyncio.IncompleteReadError, ConnectionError), closing(writer):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                self.first = self.first or time.perf_counter()
                self.in_flight += 1
                self.peak = max(self.peak, self.in_flight)
                await asyncio.sleep(self.delay)
                self.in_flight -= 1
                writer.write(reply % (len(body), body))
                self.last = time.perf_counter()


def judged(server: ScriptedServer, count: int) -> Cost:
    Path("gatewright.toml").write_text(JUDGE.format(port=server.port, in_flight=IN_FLIGHT))
    cost = cost_of(GATEWRIGHT, "score", "judge", cases(count, "long"), "--json")
    Path("gatewright.toml").unlink()
    if json.loads(cost.printed)["pass_rate"]["count"] != count:
        raise RuntimeError(f"Not every reply was read: {cost.printed}")
    return cost


def judge_figures(options: argparse.Namespace) -> Iterator[Figure]:
    judged(ScriptedServer(0), 10)  # to compile the model client's bytecode
    for delay in options.delays:
        server, count = ScriptedServer(delay), IN_FLIGHT * round(30 / delay)
        cost = judged(server, count)
        ideal = count * delay / IN_FLIGHT
        whole, running = ideal / cost.seconds, ideal / (server.last - server.first)
        said = f"{whole:.1%} ({running:.1%} from the first request on; {server.peak} in flight)"
        name = f"a judge's share of the ideal, {count:,} replies of {delay:g} s, at least 90%"
        yield Figure(name, said, whole >= 0.9 and server.peak == IN_FLIGHT)


def help_figures(options: argparse.Namespace) -> Iterator[Figure]:
    # An environment with no packages, whose start no .pth file slows.
    cost_of(sys.executable, "-m", "venv", "--without-pip", "bare")
    times, said = ratio(
        lambda: cost_of(GATEWRIGHT, "--help").seconds,
        lambda: cost_of("bare/bin/python", "-c", "pass").seconds,
        options.turns * 6,
    )
    yield Figure("--help over a bare interpreter, at most 10", said, times <= 10)


PARTS = {
    "score": score_figures,
    "inspect": inspect_figures,
    "workers": workers_figures,
    "scale": scale_figures,
    "judge": judge_figures,
    "help": help_figures,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--rows", type=int, default=200_000, metavar="N")
    parser.add_argument("--inspect-rows", type=int, metavar="N", help="if not as many as --rows")
    parser.add_argument("--turns", type=int, default=5, metavar="N")
    parser.add_argument("--delays", type=float, nargs="+", default=[1, 0.25], metavar="SECONDS")
    options, are_met = parser.parse_args(), []
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, text in {"rewards": REWARDS, "plain": PLAIN, "with_inspect": INSPECT}.items():
            Path(f"{name}.py").write_text(text)
        scored("rewards.py:trivial", 10)  # so that no timed run compiles bytecode
        for part in options.parts or PARTS:
            for figure in PARTS[part](options):
                print(f"{figure.name}: {figure.measured}", "" if figure.is_met else "MISSED")
                are_met.append(figure.is_met)
    return 0 if all(are_met) else 1


if __name__ == "__main__":
    sys.exit(main())
