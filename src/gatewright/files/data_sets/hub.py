"""hf:NAME[:CONFIG][:SPLIT]: a data set that the datasets library loads."""

import os
import re
from typing import Any

from gatewright.core.errors import InputError

PREFIX = "hf:"

# Not the colon of a slice, as in test[:100].
_SEPARATOR = re.compile(r":(?![^\[\]]*\])")
_MAX_LISTED = 30


def load_from_hub(spelling: str) -> Any:
    name, *parts = _SEPARATOR.split(spelling.removeprefix(PREFIX))
    if not name or len(parts) > 2 or name.startswith("//"):
        raise InputError(
            f"{spelling}: write hf:NAME:CONFIG:SPLIT, as in hf:openai/gsm8k:main:test."
        )
    if os.path.isfile(f"{name}/state.json"):  # noqa: PTH113
        raise InputError(f"{name} was written by save_to_disk. Give it without {PREFIX}.")
    # Left alone, the library reports each load to a counter of its makers.
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    try:
        import datasets
    except ImportError:
        raise InputError(f"{spelling} needs the datasets library: pip install datasets") from None
    try:
        return _load(datasets, name, parts)
    except InputError:
        raise
    except Exception as error:  # The hub, the network and each file format have their own.
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise InputError(
            f"{spelling} cannot be loaded ({cause}). Check the name and the network, "
            "and for a gated data set run `hf auth login`."
        ) from error


def _load(datasets: Any, name: str, parts: list[str]) -> Any:
    configs = datasets.get_dataset_config_names(name)
    if len(parts) == 1:
        parts = [parts[0], ""] if parts[0] in configs else ["", parts[0]]
    config, split = parts or ("", "")
    if not config:
        config = configs[0] if len(configs) == 1 else datasets.get_dataset_default_config_name(name)
    if config not in configs:
        raise _unclear(name, "config", configs, f"{name}:{configs[0]}:{split or 'SPLIT'}")
    splits = [str(each) for each in datasets.get_dataset_split_names(name, config)]
    split = split or (splits[0] if len(splits) == 1 else "")
    if any(each.partition("[")[0] not in splits for each in split.split("+")):
        example = "test" if "test" in splits else splits[0]
        raise _unclear(name, "split", splits, f"{name}:{config}:{example}")
    return datasets.load_dataset(name, config, split=split)


def _unclear(name: str, what: str, offered: list[str], example: str) -> InputError:
    names = ", ".join(offered[:_MAX_LISTED]) + " and more" * (len(offered) > _MAX_LISTED)
    return InputError(f"Name a {what} of {name}, as in {PREFIX}{example}. It has {names}.")
