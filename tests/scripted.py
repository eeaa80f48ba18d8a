"""A scripted OpenAI-compatible server on loopback. No model is behind it.

    with scripted_server(lambda prompt: "Yes") as server:
        model = Model("scripted", url=server.url)

The script returns the assistant's text, or a `Scripted` for anything else. It runs on the
request's own thread, so it may block.
"""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Scripted:
    text: object = ""
    # With any status but 200, `text` is the error's message.
    status: int = 200
    finish_reason: str = "stop"
    refusal: str | None = None
    # Tokens read and written. None is a server that counts none.
    usage: tuple[int, int] | None = (10, 5)
    # Sent in place of the JSON.
    body: bytes | None = None
    headers: dict[str, str] = field(default_factory=dict)
    # Seconds before the first byte, and between the body's bytes.
    stall: float = 0
    drip: float = 0
    # Close the connection without a word.
    drop: bool = False

    def encoded(self):
        if self.body is not None:
            return self.body
        if self.status != 200:
            return json.dumps({"error": {"message": self.text}}).encode()
        message = {"role": "assistant", "content": self.text, "refusal": self.refusal}
        answer = {"choices": [{"message": message, "finish_reason": self.finish_reason}]}
        if self.usage:
            answer["usage"] = {"prompt_tokens": self.usage[0], "completion_tokens": self.usage[1]}
        return json.dumps(answer).encode()


class ScriptedServer(ThreadingHTTPServer):
    """`requests` and `headers` (names in lower case) are in order of arrival."""

    request_queue_size = 256

    def __init__(self, reply, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.reply = reply
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers = [], []
        self.in_flight = self.peak = self.connections = 0
        self.changed = threading.Condition()
        self.closing = threading.Event()

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def wait_until(self, holds):
        with self.changed:
            assert self.changed.wait_for(holds, timeout=60)

    @contextmanager
    def counting(self, name):
        with self.changed:
            vars(self)[name] += 1
            self.peak = max(self.peak, self.in_flight)
            self.changed.notify_all()
        try:
            yield
        finally:
            with self.changed:
                vars(self)[name] -= 1
                self.changed.notify_all()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with self.server.counting("connections"), suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        server, length = self.server, int(self.headers["Content-Length"])
        sent = self.rfile.read(length)
        if len(sent) < length or server.closing.is_set():
            raise ConnectionAbortedError
        if self.path != "/v1/chat/completions":
            self.send(Scripted("no such path", status=404))
            return
        request = json.loads(sent)
        with server.changed:
            server.requests.append(request)
            server.headers.append({name.lower(): value for name, value in self.headers.items()})
        with server.counting("in_flight"):
            answer = server.reply(request["messages"][-1]["content"])
            answer = answer if isinstance(answer, Scripted) else Scripted(answer)
            if server.closing.wait(answer.stall) or answer.drop:
                raise ConnectionAbortedError
        self.send(answer)

    def send(self, answer):
        body = answer.encoded()
        self.send_response(answer.status)
        # The client honours retry-after-ms, which keeps its retries quick.
        usual = {"Content-Type": "application/json", "retry-after-ms": "1"}
        for name, value in {**usual, "Content-Length": len(body), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        for piece in [bytes([byte]) for byte in body] if answer.drip else [body]:
            self.wfile.write(piece)
            if self.server.closing.wait(answer.drip):
                raise ConnectionAbortedError

    def log_message(self, *_):
        pass


@contextmanager
def scripted_server(reply, port=0):
    with ScriptedServer(reply, port) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01], daemon=True)
        thread.start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            thread.join()


def in_turn(*answers):
    """A script that gives these answers in order, and then keeps to the last."""
    remaining = iter(answers)
    return lambda prompt: next(remaining, answers[-1])
