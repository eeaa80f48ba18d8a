"""Files as people type, paste, join and download them."""

import pytest

from gatewright.core.errors import InputError
from gatewright.files import load_cases


@pytest.fixture
def load(tmp_path):
    def save_and_load(content, name="cases", **fields):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_cases(tmp_path / name, fields)

    return save_and_load


@pytest.mark.parametrize(
    "text",
    [
        "question,answer\na,1\nquestion,answer\nb,2\n",
        '\ufeff"question","answer"\na,1\n\ufeff"question","answer"\nb,2\n',
        "\u200bquestion,answer\na,1\nb,2\n",
        "| question | answer |\n|---|---|\n| a   | 1 |\n| b | 2 |\n",
        "# Sums\n\nquestion | answer\n:-- | --:\na | 1\nb | 2\n",
    ],
)
def test_the_same_two_cases(load, text):
    assert [(case.prompt, case.target) for case in load(text)] == [("a", "1"), ("b", "2")]


def test_bars_and_quotes_in_markdown(load):
    [case] = load('|question|answer|\n|-|-|\n|"Hi" or \\|x\\|| |\n')
    assert (case.prompt, case.target) == ('"Hi" or |x|', "")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ('question\tanswer\n"Hi\t1\nb\t2\nc"\t3\n', "seems to hold whole rows, first on line 2"),
        (r'{"prompt": "Half?", "answer": "\frac{1}{2}"}', "write each backslash twice"),
    ],
)
def test_likely_slips_are_noted(load, text, note):
    assert note in " ".join(load(text).notes)


def test_an_instruction_with_its_input(load):
    text = "instruction,input,output\nAdd.,1 + 1,2\nGreet.,,Hi\n"
    assert [case.prompt for case in load(text)] == ["Add.\n\n1 + 1", "Greet."]
    assert [case.prompt for case in load(text, prompt="instruction")] == ["Add.", "Greet."]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '{"columns": ["prompt"], "index": [0], "data": [["a"]]}', 'orient="records"'),
        ("a.txt", "{'prompt': 'a', 'answer': 1}\n", "JSON has double quotes"),
        ("a.yaml", "- prompt: a\n", "is YAML"),
        ("a.csv", "<!DOCTYPE html>\n<p>Sign in, please\n", "is a web page"),
        ("a.xz", b"\xfd7zXZ\0", "compressed with xz"),
    ],
)
def test_refusals_name_the_cause(load, name, content, cause):
    with pytest.raises(InputError, match=cause):
        load(content, name)
