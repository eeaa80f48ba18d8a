"""A transformers model in this process, from the hub or a folder. It needs the `local` extra."""

import hashlib
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gatewright.core import InputError, ModelError, Reply
from gatewright.models.backend import Message, NoReply

if TYPE_CHECKING:
    from gatewright.models.model import Model


class _Loaded(NamedTuple):
    network: Any
    tokenizer: Any
    identity: object
    lock: threading.Lock


class LocalWeights:
    def __init__(self, model: "Model") -> None:
        self._model = model
        folder = Path(model.name).expanduser()
        content = _digest(folder) if folder.is_dir() else None
        self._network, self._tokenizer, self.identity, self._lock = _load(
            str(folder) if content else model.name, content
        )
        # `all_special_tokens` has only those with a role, such as the end of a turn.
        added = self._tokenizer.added_tokens_decoder.values()
        self.control_tokens: Sequence[str] = sorted(
            {*self._tokenizer.all_special_tokens, *(each.content for each in added if each.special)}
        )
        self._closings = 0

    def complete(self, messages: Sequence[Message], schema: Mapping[str, Any] | None) -> Reply:
        model, network, closings = self._model, self._network, self._closings
        with self._lock:
            prompt = self._encode(messages).to(network.device)
            read = prompt["input_ids"].shape[1]
            most = min(model.max_tokens, self._room(read))
            deadline = time.monotonic() + model.timeout
            sequence = self._generate(
                prompt, most, lambda: self._closings != closings or time.monotonic() > deadline
            )
            written = sequence[1 if network.config.is_encoder_decoder else read :].tolist()
            text = self._tokenizer.decode(written, skip_special_tokens=True)
        if self._closings != closings:
            raise ModelError(f"The request to {model.name} was broken off.")
        ends = model.request.get("eos_token_id", network.generation_config.eos_token_id)
        tokens = read, len(written)
        if written[-1] in (ends if isinstance(ends, list) else [ends]):
            return Reply(text, "complete", tokens)
        if len(written) < most and time.monotonic() > deadline:
            raise NoReply("timeout", f"no reply in {model.timeout:g} seconds")
        # With room and time left, it was one of the request's `stop_strings` that ended it.
        stopped = "stop_strings" in model.request and len(written) < most
        return Reply(text, "complete" if stopped else "truncated", tokens)

    def _generate(self, prompt: Any, most: int, must_stop: Callable[[], bool]) -> Any:
        model = self._model
        sampling = {"temperature": float(model.temperature)} if model.temperature else {}
        options = {"do_sample": bool(sampling), **sampling, **model.request}
        try:
            [sequence] = self._network.generate(
                **prompt,
                **options,
                tokenizer=self._tokenizer,
                max_new_tokens=most,
                stopping_criteria=[lambda *_, **__: must_stop()],
            )
        except (TypeError, ValueError) as error:
            raise ModelError(
                f"{model.name} cannot generate: {_first_line(error)}. For a local model, request "
                "takes the options of transformers' generate."
            ) from None
        return sequence

    def _encode(self, messages: Sequence[Message]) -> Any:
        from jinja2 import TemplateError

        if not self._tokenizer.chat_template:
            text = "\n\n".join(message["content"] for message in messages)
            return self._tokenizer(text, return_tensors="pt")
        try:
            return self._tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
            )
        except TemplateError as error:
            raise ModelError(
                f"The chat template of {self._model.name} refuses the prompt: "
                f"{_first_line(error)}. If the judge has a system text, move it into the prompt."
            ) from None

    def _room(self, read: int) -> int:
        """A prompt that does not fit is an error: cut short, it would be another prompt."""
        config = self._network.config
        positions = getattr(config.get_text_config(), "max_position_embeddings", None)
        window = positions or self._tokenizer.model_max_length
        if read >= window:
            raise NoReply("no-score", f"the prompt is longer than the model's {window} tokens")
        return int(window if config.is_encoder_decoder else window - read)

    def close(self) -> None:
        self._closings += 1


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, folder.iterdir())):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@lru_cache(maxsize=2)
def _load(name: str, content: str | None) -> _Loaded:
    """Judges that name one model share its weights, for as long as a folder's `content` holds."""
    try:
        import torch
        import transformers
    except ImportError:
        raise InputError(
            f"The local model {name} needs torch and transformers. In gatewright's folder, run: "
            'pip install ".[local]"'
        ) from None
    library: Any = transformers
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    device, precision = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", "float32")
    try:
        has_encoder = library.AutoConfig.from_pretrained(name).is_encoder_decoder
        kind = library.AutoModelForSeq2SeqLM if has_encoder else library.AutoModelForCausalLM
        network = kind.from_pretrained(name, dtype=precision).to(device)
        tokenizer = library.AutoTokenizer.from_pretrained(name)
        settings = library.utils.cached_file(name, "config.json", local_files_only=True)
    # Each format of weights has its own exception for a damaged file.
    except Exception as error:
        raise ModelError(
            f"Cannot load {name}: {_first_line(error)}. Give a hub name or a folder."
        ) from None
    # The hub's cache names each snapshot's folder after its commit.
    identity = content or [name, Path(settings).parent.name]
    return _Loaded(network, tokenizer, identity, threading.Lock())
