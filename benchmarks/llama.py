"""A real llama-server on loopback, with SmolLM2 converted for it. Needs the live extra.

LLAMA_SERVER names the program, where it is not on the PATH.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import judges_live

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SLOTS = 4


def program() -> str | None:
    return shutil.which(os.environ.get("LLAMA_SERVER", "llama-server"))


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    convert(MODEL, weights := folder / "model.gguf")
    threads = os.environ.get("OMP_NUM_THREADS", "2")
    command = [program() or "llama-server", "--model", str(weights), "--threads", threads]
    command += ["--parallel", str(SLOTS), "--ctx-size", str(4096 * SLOTS), "--offline"]
    with judges_live.listening(command, folder / "llama-server.log") as url:
        yield url


def convert(name: str, path: Path) -> None:
    """A model of the Llama architecture with SmolLM's tokenizer, at 8 bits."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(name, f"{each}.json")).read_bytes())
        for each in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {each["content"] for each in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.CONTROL if e in special else gguf.TokenType.NORMAL for e in tokens]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, tensor in load_file(hf_hub_download(name, "model.safetensors")).items():
        values, own_name = tensor.float().numpy(), names.get_name(key, [".weight"])
        if count := heads.get(key.split(".")[-2]):
            # transformers rotates a head's two halves, and llama.cpp its neighbouring pairs.
            halves = values.reshape(count, 2, -1, values.shape[-1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if values.ndim == 2 else "F32"]
        writer.add_tensor(own_name, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
