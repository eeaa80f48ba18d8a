"""LLMBar's raw replies, served on loopback to a real pairwise Judge."""

import json
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import gatewright

Row = Mapping[str, Any]

ANSWERS = {"first": "Output (a) is better", "second": "Output (b) is better"}
ORDERS = ("ab", "ba")
# A quoted output stays on one line, so the server can read back which one it was shown first.
PROMPT = "{id}\n{output_1}\n{output_2}"

LINE_OPENING = "it states one winner, and the authors took the output that opens a later line"
BOTH_READ = "it calls both outputs better: the authors took one, and gatewright the other"
BOTH_REFUSED = "it calls both outputs better: the authors took one, and gatewright gives an error"
UNEXPLAINED = "unexplained"


@dataclass(frozen=True)
class Replayed:
    recorded: Row
    verdict: gatewright.Verdict

    @property
    def winner(self) -> int | None:
        return {"accept": 1, "reject": 2, "error": None}[self.verdict.status]

    @property
    def agrees(self) -> bool:
        return self.winner == self.recorded["winner"]

    @property
    def cause(self) -> str:
        """Why the two readings differ, decided on the text and without gatewright's reader."""
        reply = self.recorded["reply"]
        ours, theirs = self._letter(self.winner), self._letter(self.recorded["winner"])
        called_better = set(re.findall(r"Output \(([ab])\) is better", reply))
        if theirs and len(called_better) == 2:
            return BOTH_READ if ours else BOTH_REFUSED
        if theirs and called_better == {ours} and f"\nOutput ({theirs})" in reply:
            return LINE_OPENING
        return UNEXPLAINED

    def _letter(self, winner: int | None) -> str | None:
        """The name that the reply has for this output."""
        return None if winner is None else self.recorded["order"][winner - 1]


def replay(items: Mapping[str, Row], replies: Sequence[Row]) -> list[Replayed]:
    replayed = []
    with replay_server(items, replies) as url:
        for name in dict.fromkeys(each["judge"] for each in replies):
            own = [each for each in replies if each["judge"] == name]
            attempts = [_attempt(items[each["item"]], each["order"]) for each in own]
            model = gatewright.Model(name, url=url, retries=0)
            with gatewright.Judge(model, PROMPT, answers=ANSWERS, fence="quotes") as judge:
                replayed += map(Replayed, own, judge.judge(attempts))
    return replayed


def _attempt(item: Row, order: str) -> gatewright.Attempt:
    case = gatewright.Case(item["id"], output=item["output_1"], columns=item)
    return gatewright.Attempt(case, item["output_1"], order=ORDERS.index(order))


@contextmanager
def replay_server(items: Mapping[str, Row], replies: Sequence[Row]) -> Iterator[str]:
    """It finds a reply by the outputs in the prompt, so a pair in the wrong order gets another."""
    recordings = {}
    for each in replies:
        item = items[each["item"]]
        shown = item["output_1"], item["output_2"]
        recordings[each["judge"], item["id"], shown[:: 1 if each["order"] == "ab" else -1]] = each

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            item, *shown = request["messages"][-1]["content"].split("\n")
            recorded = recordings.get((request["model"], item, tuple(map(json.loads, shown))))
            if recorded is None:
                self.send_error(404, "No such request was recorded")
                return
            message = {"role": "assistant", "content": recorded["reply"]}
            choice = {"message": message, "finish_reason": recorded["finish_reason"]}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [choice]}).encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
