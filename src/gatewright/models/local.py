"""A transformers model in this process, from the hub or a folder. It needs the `local` extra."""

import hashlib
import threading
from collections.abc import Mapping, Sequence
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
    lock: threading.Lock


class LocalWeights:
    def __init__(self, model: "Model") -> None:
        self._model = model
        folder = Path(model.name).expanduser()
        content = _digest(folder) if folder.is_dir() else None
        self._network, self._tokenizer, self._lock = _load(
            str(folder) if content else model.name, content
        )
        revision = getattr(self._network.config, "_commit_hash", None)
        self.identity: object = content or [model.name, revision]
        self.control_tokens: Sequence[str] = self._tokenizer.all_special_tokens
        self._closings = 0

    def complete(self, messages: Sequence[Message], schema: Mapping[str, Any] | None) -> Reply:
        model, network, closings = self._model, self._network, self._closings
        sampling = {"temperature": model.temperature} if model.temperature else {}
        with self._lock:
            prompt = self._encode(messages).to(network.device)
            read = prompt["input_ids"].shape[1]
            [sequence] = network.generate(
                **prompt,
                **sampling,
                **model.request,
                do_sample=bool(sampling),
                max_new_tokens=min(model.max_tokens, self._room(read)),
                max_time=model.timeout,
                stopping_criteria=[lambda *_, **__: self._closings != closings],
            )
            written = sequence[1 if network.config.is_encoder_decoder else read :].tolist()
            text = self._tokenizer.decode(written, skip_special_tokens=True)
        if self._closings != closings:
            raise ModelError(f"The request to {model.name} was broken off.")
        ends = network.generation_config.eos_token_id
        ended = written[-1] in (ends if isinstance(ends, list) else [ends])
        return Reply(text, "complete" if ended else "truncated", (read, len(written)))

    def _encode(self, messages: Sequence[Message]) -> Any:
        if self._tokenizer.chat_template:
            return self._tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
            )
        text = "\n\n".join(message["content"] for message in messages)
        return self._tokenizer(text, return_tensors="pt")

    def _room(self, read: int) -> int:
        """A prompt that does not fit is an error: cut short, it would be another prompt."""
        config = self._network.config
        window = getattr(config, "max_position_embeddings", self._tokenizer.model_max_length)
        if read >= window:
            raise NoReply("no-score", f"the prompt is longer than the model's {window} tokens")
        return int(window if config.is_encoder_decoder else window - read)

    def close(self) -> None:
        self._closings += 1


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
        return _Loaded(network, library.AutoTokenizer.from_pretrained(name), threading.Lock())
    except (OSError, ValueError) as error:
        said = str(error).strip().partition("\n")[0].rstrip(".")
        raise ModelError(f"Cannot load {name}: {said}. Give a hub name or a folder.") from None
