import csv
import io
import random
import re

import pytest

from gatewright.core.errors import InputError
from gatewright.files import read_rows

TABLE = [
    ["id", "question", "answer"],
    ["007", "Café: 6 × 7, roughly; or not?", "NA"],
    ["8", '# She said "no"\nand left', ""],
    ["9", "'tis Janet’s", "null"],
]
ROWS = [dict(zip(TABLE[0], cells, strict=True)) for cells in TABLE[1:]]


def written(table=TABLE, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(table)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(text, name="cases.csv", encoding="utf-8", notes=None):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return [row.values for row in read_rows(tmp_path / name, notes)]

    return read


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_separators_and_encodings(read, separator, encoding):
    text = written(delimiter=separator, lineterminator="\r\n")
    assert read(text, "CASES [1]*.CSV", encoding) == ROWS


@pytest.mark.parametrize(
    "above",
    ["\n\n", "sep=;\n", "Results\n", "Results, March\n\n", "Results;;\n;;\n", "Answers\n",
     "Exported;2024;me\n", "Group;A\n", "# made by a script\n", 'The 5" set\n'],
)  # fmt: skip
def test_lines_above_the_header(read, above):
    assert read(above + written(delimiter=";")) == ROWS


def test_a_title_is_noted_even_above_unusual_names(read):
    notes = []
    assert read("My words\nword,pos\nanswer,noun\nrun,verb\n", notes=notes) == [
        {"word": "answer", "pos": "noun"},
        {"word": "run", "pos": "verb"},
    ]
    assert notes == ["Skipped the title above the header on line 2: 'My words'."]


def test_a_single_column_keeps_its_separators(read):
    rows = read('prompt\na; b\nc; d, e\n"f\nquestion,answer"\n')
    assert [row["prompt"] for row in rows] == ["a; b", "c; d, e", "f\nquestion,answer"]


def test_random_prose_and_code_survive(read):
    chance = random.Random(0)
    pieces = [*",;\t|\"'#\n\\ é", "word", "question", "answer", "{", "1"]
    for _ in range(150):
        names = TABLE[0][-chance.randint(1, 3) :]
        body = [
            ["".join(chance.choices(pieces, k=chance.randint(0, 6))) + "x" for _ in names]
            for _ in range(chance.randint(1, 5))
        ]
        text = written([names, *body], delimiter=chance.choice(",;\t|"))
        assert read(text) == [dict(zip(names, cells, strict=True)) for cells in body], text


def test_lines_count_empty_rows_and_breaks_inside_cells(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text('\nprompt,answer\n"a\nb",1\n,\n\nc,2\n')
    assert [row.line for row in read_rows(path)] == [3, 7]


def test_short_rows_are_kept_and_noted(read):
    notes = []
    assert read("prompt,answer\na\nb,2,,\n", notes=notes) == [
        {"prompt": "a", "answer": ""},
        {"prompt": "b", "answer": "2"},
    ]
    assert notes == ["Missing cells are read as empty, first on line 2."]


def test_unnamed_columns(read):
    assert read(",prompt,\n0,a,\n") == [{"column_1": "0", "prompt": "a"}]


def test_spaces_after_separators(read):
    assert read('prompt, answer\na, "1, 2"\n') == [{"prompt": "a", "answer": "1, 2"}]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_long_cell_with_a_late_accent(read, encoding):
    cell = "x" * 500_000 + "é"
    assert read(f"id,prompt\n1,{cell}\n", encoding=encoding) == [{"id": "1", "prompt": cell}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prompt,answer\na,1\nb,c,2\n", "line 3: 3 cells, but the header on line 1 has 2"),
        ('prompt,answer\na,1\n"b,2\nc,3\n', "line 3: a cell opens with a double quote"),
        ('prompt,answer\n"a" b,1\n', "line 2: a cell opens with a double quote"),
        ("prompt,answer,answer\na,1,2\n", "line 1: two columns are named 'answer'"),
        ("```csv\nprompt,answer\na,1\n```\n", "line 1: remove the ``` lines"),
        ("p\0r\0o\0", "line 1: not text"),
        ("PK\x03\x04", "Save it as CSV"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        list(read_rows(tmp_path / "absent.csv"))
    with pytest.raises(InputError, match="is a folder"):
        list(read_rows(tmp_path))
