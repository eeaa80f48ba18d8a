"""An OpenAI-compatible server, through the openai library and its retries.

Requests run on an event loop of their own, because only there can one be broken off: at its
deadline, however slowly the server drips, or at Ctrl-C.
"""

import asyncio
import json
import os
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError, Future
from typing import TYPE_CHECKING, Any

from gatewright.core import InputError, ModelError, Reply
from gatewright.models.backend import Message, NoReply

if TYPE_CHECKING:
    import openai

    from gatewright.models.model import Model

# Past this the server is down, and a run that stops can be resumed without these errors in it.
FAILURES_IN_A_ROW = 100
_REMEDIES = {
    401: "Check key_env, and the key in it",
    402: "Check the account's balance",
    403: "Check that the key may use this model",
    404: "Check the model's name, and that the url ends in /v1",
    405: "Check that the url ends in /v1",
}
_ENDINGS = {"length": "truncated", "max_tokens": "truncated", "content_filter": "refused"}


class Server:
    control_tokens: Sequence[str] = ()

    def __init__(self, model: "Model") -> None:
        self._model = model
        self._url = (model.url or "").rstrip("/").removesuffix("/chat/completions")
        self.identity: object = [self._url, model.name]
        self._slots = threading.BoundedSemaphore(model.concurrency)
        self._lock = threading.Lock()
        self._session: _Session | None = None
        self._failures = 0

    def complete(self, messages: Sequence[Message], schema: Mapping[str, Any] | None) -> Reply:
        import openai

        with self._slots:
            with self._lock:
                self._session = self._session or _Session(self._model, self._url, self._key())
                request = self._session.post(self._body(messages, schema))
            try:
                reply = _read(request.result())
            except CancelledError:
                raise ModelError(f"The request to {self._url} was broken off.") from None
            except openai.APIError as error:
                raise self._failure(error) from None
        self._failures = 0
        return reply

    def _key(self) -> str:
        """Only the variable that the user named: no other key goes to an address of theirs."""
        name = self._model.key_env
        key = os.environ.get(name, "").strip() if name else "none"
        if not key or not key.isascii() or not key.isprintable():
            raise InputError(f"Set the environment variable {name} to the key for {self._url}.")
        return key

    def _body(
        self, messages: Sequence[Message], schema: Mapping[str, Any] | None
    ) -> dict[str, Any]:
        model = self._model
        body = {"model": model.name, "messages": messages, "temperature": model.temperature}
        if "max_completion_tokens" not in model.request:
            body["max_tokens"] = model.max_tokens
        if schema:
            shape = {"name": "reply", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        return {**body, **model.request}

    def _failure(self, error: "openai.APIError") -> Exception:
        import httpx2
        import openai

        resumes = "The same command resumes the run."
        if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return ModelError(f"Cannot reach {self._url}. Is the server running? {resumes}")
        if isinstance(error, openai.APITimeoutError):
            failure = NoReply("timeout", f"no reply in {self._model.timeout:g} seconds")
        elif isinstance(error, openai.APIStatusError):
            said = error.body.get("message") if isinstance(error.body, dict) else None
            said = " ".join(str(said or error.body or "").split())
            said = said.replace(self._key(), "[key]") if self._model.key_env else said
            # A server that refuses a key may quote a part of it.
            said = "" if error.status_code == 401 else said[:300].rstrip(".")
            reason = f"the server answered {error.status_code}: {said}".removesuffix(": ")
            status = 402 if error.code == "insufficient_quota" else error.status_code
            if status in _REMEDIES:
                return ModelError(f"At {self._url}, {reason}. {_REMEDIES[status]}. {resumes}")
            failure = NoReply("server", reason)
        else:
            failure = NoReply("server", "the server closed the connection")
        self._failures += 1
        if self._failures < FAILURES_IN_A_ROW:
            return failure
        count, self._failures = self._failures, 0
        return ModelError(f"{count} requests in a row failed at {self._url}: {failure}. {resumes}")

    def close(self) -> None:
        with self._lock:
            session, self._session = self._session, None
        if session:
            session.close()


class _Session:
    """A client, and the thread whose event loop it lives on."""

    def __init__(self, model: "Model", url: str, key: str) -> None:
        import httpx2
        import openai

        class WithDeadline(openai.DefaultAsyncHttpxClient):
            async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
                try:
                    async with asyncio.timeout(model.timeout):
                        response = await super().send(request, **options)
                        await response.aread()
                        return response
                except TimeoutError:
                    raise httpx2.ReadTimeout("past the deadline", request=request) from None

        self._client = openai.AsyncOpenAI(
            base_url=url,
            api_key=key,
            max_retries=model.retries,
            timeout=httpx2.Timeout(None, connect=min(10, model.timeout / 2)),
            default_headers={"Cache-Control": "no-cache"},
            http_client=WithDeadline(follow_redirects=False),
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def post(self, body: Mapping[str, Any]) -> Future[str]:
        request = self._client.post("/chat/completions", body=body, cast_to=str)
        return asyncio.run_coroutine_threadsafe(request, self._loop)

    def close(self) -> None:
        async def wind_up() -> None:
            requests = asyncio.all_tasks() - {asyncio.current_task()}
            for request in requests:
                request.cancel()
            await asyncio.gather(*requests, return_exceptions=True)
            await self._client.close()
            await self._loop.shutdown_asyncgens()

        asyncio.run_coroutine_threadsafe(wind_up(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def _read(body: str) -> Reply:
    try:
        completion = json.loads(body)
        choice, usage = completion["choices"][0], completion.get("usage") or {}
        message = choice["message"]
        text = message.get("content") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        tokens = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
        if not isinstance(text, str) or min(tokens) < 0:
            raise TypeError
        if message.get("refusal"):
            return Reply(str(message["refusal"]), "refused", tokens)
        ending: Any = _ENDINGS.get(choice.get("finish_reason"), "complete")
        return Reply(text, ending, tokens)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise NoReply("server", "the server's answer is no chat completion") from None
