import json
import sys

import duckdb
import pytest

from gatewright.core.errors import InputError
from gatewright.files import load_cases
from gatewright.files.labelled import labelled


def shard(path, *prompts):
    path.parent.mkdir(parents=True, exist_ok=True)
    features = {"answer": {"_type": "ClassLabel", "names": ["A", "B"]}, "scan": {"_type": "Image"}}
    about = json.dumps({"info": {"features": features}})
    duckdb.execute(
        f"COPY (SELECT unnest({list(prompts)}) AS question, 1 AS answer, 'x' AS scan) "
        f"TO '{path}' (KV_METADATA {{huggingface: '{about}'}})"
    )


@pytest.mark.parametrize("layout", ["data/test-0000{}-of-00002.parquet", "main/test/{}.parquet"])
def test_a_folder_of_shards(tmp_path, layout):
    shard(tmp_path / layout.format(1), "c")
    shard(tmp_path / layout.format(0), "a", "b")
    cases = load_cases(tmp_path)
    assert [dict(case.columns) for case in cases] == [
        {"question": each, "answer": 1, "answer_name": "B"} for each in "abc"
    ]
    before = cases.digest
    shard(tmp_path / layout.format(1), "d")
    assert load_cases(tmp_path).digest != before
    shard(tmp_path / layout.format(0).replace("test", "train"), "e")
    with pytest.raises(InputError, match=r"several splits or configs \(\w+/test, \w+/train\)"):
        load_cases(tmp_path)


@pytest.mark.parametrize(
    ("names", "good"),
    [(["correct", "incorrect"], True), (["bad", "good"], False), (["x", "y"], False)],
)
def test_a_label_means_what_its_class_is_called(tmp_path, names, good):
    about = json.dumps({"info": {"features": {"label": {"_type": "ClassLabel", "names": names}}}})
    path = tmp_path / "test.parquet"
    duckdb.execute(
        f"COPY (SELECT 'x' AS output, unnest([0, 1]) AS label) "
        f"TO '{path}' (KV_METADATA {{huggingface: '{about}'}})"
    )
    cases = load_cases(tmp_path)
    assert [case.columns["label"] for case in cases] == [0, 1]
    for read in (cases, labelled(cases)[0], load_cases(path)):
        assert [case.label.good for case in read] == [good, not good]


def test_a_missing_shard_is_noted(tmp_path):
    shard(tmp_path / "test-00000-of-00003.parquet", "a")
    assert "Only 1 of its 3 shards are there." in load_cases(tmp_path).notes


def test_any_other_folder_names_its_files(tmp_path):
    (tmp_path / "run.eval").touch()
    with pytest.raises(InputError, match=r"Give one file, such as .*run\.eval"):
        load_cases(tmp_path)


def test_a_saved_folder_is_not_looked_for_on_the_hub(tmp_path):
    (tmp_path / "state.json").write_text("{}")
    with pytest.raises(InputError, match="without hf:"):
        load_cases(f"hf:{tmp_path}")


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", None)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="pip install datasets"):
        load_cases("hf:openai/gsm8k:main:test")
    (tmp_path / "a.arrow").write_bytes(b"ARROW1")
    with pytest.raises(InputError, match="pip install pyarrow"):
        load_cases(tmp_path / "a.arrow")


def test_a_pandas_frame():
    pandas = pytest.importorskip("pandas")
    numpy = pytest.importorskip("numpy")
    frame = pandas.DataFrame(
        {
            "id": ["a", "b"],
            "answer": pandas.array([42, None], dtype="Int64"),
            "output": ["x", None],
            "choices": [numpy.array([1, 2]), numpy.array([3])],
            "day": pandas.to_datetime(["2024-02-01", None]),
        }
    ).set_index("id")
    assert list(load_cases(frame).originals()) == [
        {"id": "a", "answer": 42, "output": "x", "choices": [1, 2], "day": "2024-02-01 00:00:00"},
        {"id": "b", "answer": None, "output": None, "choices": [3], "day": None},
    ]
    assert load_cases(frame).digest == load_cases(frame.copy()).digest
    assert load_cases(frame).digest != load_cases(frame.assign(output="y")).digest
    with pytest.raises(InputError, match="named 'answer'"):
        load_cases(frame[["answer", "answer"]])
