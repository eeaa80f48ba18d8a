from pathlib import Path

import pytest

from gatewright import InputError
from gatewright.generate.word_list import read_words

CHINESE, ENGLISH = ["我", "喜欢", "苹果"], ["word", "ice cream", "don't"]
ODD = ["a|b", "C#", "1,000", '"x', "(z)", "[a-z]", "a\\b", "<b>", "w/o", "1.5"]


@pytest.mark.parametrize(
    ("name", "text", "encoding", "words"),
    [
        ("w.txt", "我\n喜欢\n苹果\n", "utf-8", CHINESE),
        ("w.txt", "\r\n 我 \r\n\r\n喜欢\r\n苹果\r\n我", "utf-8-sig", CHINESE),
        ("w.txt", "我\r\n喜欢\r\n苹果\r\n", "utf-16", CHINESE),
        ("w.txt", "我\n喜欢\n苹果\n", "gb18030", CHINESE),
        ("w.txt", "My HSK words\n我\n喜欢\n苹果\n。\n", "utf-8", CHINESE),
        ("w.txt", "我、喜欢，苹果", "utf-8", CHINESE),
        ("w.txt", "# week 1\n1. 我\n2. 喜欢\n# week 2\n3. 苹果", "utf-8", CHINESE),
        ("w.csv", "Lesson 1;;\nPinyin;Word\nwǒ;我\n;\nxǐhuan;喜欢\npíngguǒ;苹果", "utf-8", CHINESE),
        ("w.jsonl", '{"word": "我"}\n{"word": "喜欢"}\n{"word": "苹果"}', "utf-8", CHINESE),
        ("w.txt", "word\nice cream\ndon't\n", "utf-8", ENGLISH),
        ("w.txt", "Allowed words:\nword,\nice cream,\ndon't\n", "utf-8", ENGLISH),
        ("w.txt", "word, ice cream, don't\n", "utf-8", ENGLISH),
        ("w.csv", 'word\nword\n"ice cream"\ndon\'t\n', "utf-8", ENGLISH),
        ("w.txt", "我 wǒ I\n喜欢 xǐhuan to like\n苹果（名） apple\n", "utf-8", CHINESE),
        ("w.txt", "word (n.) 12\nVerbs:\nice cream 7\ndon\u00ad't 3\n", "utf-8", ENGLISH),
        ("w.json", '["word", "ice cream", "don\'t"]', "utf-8", ENGLISH),
        ("w.txt", "a lot of\nOK\n我\n", "utf-8", ["a lot of", "OK", "我"]),
        ("w.txt", "\n".join(ODD), "utf-8", ODD),
        ("w.txt", "für\nschön\nMädchen\n", "cp1252", ["für", "schön", "Mädchen"]),
    ],
)
def test_a_list_as_people_save_it(name, text, encoding, words):
    Path(name).write_bytes(text.encode(encoding))
    assert read_words(name, []) == words


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cat,Katze\ndog,Hund\n", r"line 1: 2 cells.*header"),
        ("cat\n" + "a" * 61 + "\n", "line 2: .* is longer"),
        ("der Hund - dog\ndie Katze - cat\n", "line 1: .* holds a dash"),
        ("cat,猫\nword,词\ndog,狗\n", "line 1: 2 cells"),
        ("...\n!\n", "has 0 words"),
        ("", "has 0 words"),
    ],
)
def test_what_is_ambiguous_or_empty_is_explained(write, text, message):
    with pytest.raises(InputError, match=message):
        read_words(write("w.txt", text), [])
