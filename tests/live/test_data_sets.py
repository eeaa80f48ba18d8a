"""Cases from what the datasets library really writes. The hub is never asked."""

import pytest
from live.needs import require

from gatewright import load_cases
from gatewright.core.errors import InputError

EXPECTED = [("a", "yes", 1), ("b", "no", 0), ("c", None, -1)]


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    require(["datasets"])
    import datasets
    import huggingface_hub

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return datasets


@pytest.fixture
def rows(datasets):
    made = datasets.Dataset.from_dict({"question": list("abc"), "answer": [1, 0, -1]})
    return made.cast_column("answer", datasets.ClassLabel(names=["no", "yes"]))


def read(source):
    return [(each.prompt, each.columns["answer_name"], each.target) for each in load_cases(source)]


def test_objects(datasets, rows):
    for given in (rows, rows.with_format("numpy"), rows.to_iterable_dataset()):
        assert read(given) == EXPECTED
    assert read(datasets.DatasetDict(test=rows)) == EXPECTED
    assert read(rows.select([2, 0])) == [EXPECTED[2], EXPECTED[0]]
    assert load_cases(rows).digest != load_cases(rows.select([0])).digest
    with pytest.raises(InputError, match="splits train, test"):
        load_cases(datasets.DatasetDict(train=rows, test=rows))


def test_saved_folders(datasets, rows, tmp_path):
    saved = tmp_path / "saved"
    datasets.DatasetDict(train=rows, test=rows).save_to_disk(saved, num_shards={"test": 2})
    datasets.load_from_disk(saved / "test").map(lambda row: {"question": "cached"})
    assert read(saved / "test") == EXPECTED
    [path] = saved.glob("train/*.arrow")
    assert read(path) == EXPECTED
    with pytest.raises(InputError, match="several splits"):
        load_cases(saved)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="cannot be read as Arrow"):
        load_cases(path)


def test_a_name_with_config_and_split(rows, tmp_path):
    folder, card = tmp_path / "quiz", "---\nconfigs:\n"
    for config in ("main", "hard"):
        (folder / config).mkdir(parents=True)
        card += f"- config_name: {config}\n  data_files:\n"
        for split in ("train", "test"):
            rows.to_parquet(folder / config / f"{split}-00000-of-00001.parquet")
            card += f"  - split: {split}\n    path: {config}/{split}-*\n"
    (folder / "README.md").write_text(card + "---\n")
    assert read(f"hf:{folder}:main:test") == EXPECTED
    assert read(f"hf:{folder}:hard:train[:2]") == EXPECTED[:2]
    with pytest.raises(InputError, match=r"Name a config.*It has main, hard"):
        load_cases(f"hf:{folder}:test")
    with pytest.raises(InputError, match=r"Name a split.*:main:test\. It has train, test"):
        load_cases(f"hf:{folder}:main")
