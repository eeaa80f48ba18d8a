from pathlib import Path

import pytest
from openpyxl import Workbook

from gatewright import InputError
from gatewright.cards.bank import read_bank
from gatewright.cards.deck_file import read_deck
from gatewright.cards.pinyin import sound_of

WORDS = [
    ("买", "mǎi", "to buy"),
    ("问题", "wèntí", "question"),
    ("他", "tā", "he"),
    ("的", "de", "of"),
]


def rows(layout, head=""):
    return head + "".join(layout.format(*each) + "\n" for each in WORDS)


def read(text, name="deck.txt", encoding="utf-8", fields=None):
    Path(name).write_bytes(text.encode(encoding))
    return [(e.text, e.pinyin, e.gloss) for e in read_deck(name, fields or {}, []).words]


@pytest.mark.parametrize(
    "text",
    [
        rows("{},{},{}", "word,pinyin,gloss\n"),
        rows("{2};{0};{1}\r", "My deck;;\n\nEnglish; Hanzi ;PINYIN\n"),
        rows("{},{},{}", "汉字,拼音,英文\n"),
        rows("{},{},{}"),
        rows("{0},{0},{1},{2}"),
        rows("{2}\t{1}\t{0}", "Lesson 1\n"),
        rows("{0} ({1}),{2}", "word,meaning\n"),
        rows("{0},{1} - {2}", "Front,Back\n"),
        rows('{{"word": "{}", "pinyin": "{}", "glosses": ["{}"]}}'),
        rows(
            "<b>{}</b>\t{}<br>{}[sound:a.mp3]\thsk", "#separator:tab\n#html:true\n#tags column:3\n"
        ),
        rows(
            '"a#{0}"\tBasic\t中文::HSK\t{0}\t"<div class=""p"">{1}</div><div>{2}&nbsp;</div>"\t',
            "#separator:tab\n#html:true\n#guid column:1\n#notetype column:2\n#deck column:3\n",
        ),
        rows("{}\t{} {}", "#separator:tab\n#html:false\n"),
        rows("{2}|{0}|{1}", "#separator:Pipe\n#columns:Meaning|Hanzi|Pinyin\n"),
    ],
)
def test_a_deck_as_people_and_anki_save_it(text):
    assert read(text) == WORDS


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-8-sig"])
def test_a_deck_in_another_encoding(encoding):
    assert read(rows("{},{},{}", "word,pinyin,gloss\n"), "deck.csv", encoding) == WORDS


@pytest.mark.parametrize("header", [[], [("Word", "Pinyin", "Meaning")]])
def test_a_workbook(header):
    book = Workbook()
    for row in [*header, *WORDS]:
        book.active.append(row)
    book.save("deck.xlsx")
    assert [(e.text, e.pinyin, e.gloss) for e in read_deck("deck.xlsx", {}, []).words] == WORDS


def test_a_meaning_that_could_be_pinyin_is_a_meaning():
    assert read(rows("{0},{2}")) == [(word, "", gloss) for word, _, gloss in WORDS]


def test_columns_can_be_named():
    text = rows("{0},Anmerkung,{1},{2}", "Zeichen,x,Aussprache,Bedeutung\n")
    assert read(text, fields={"word": "zeichen", "gloss": "Bedeutung"}) == WORDS
    with pytest.raises(InputError, match="--field gloss=Sinn"):
        read(text, fields={"word": "zeichen", "gloss": "Sinn"})


def test_what_is_left_out_is_said(write):
    notes = []
    more = "虽然……但是,suīrán dànshì,although\n买,mǎi,to purchase\n爸爸|爸,bàba,father\n"
    deck = read_deck(write("deck.csv", rows("{},{},{}", "word,pinyin,gloss\n") + more), {}, notes)
    assert (deck.words[0].gloss, deck.words[-1].text) == ("to buy; to purchase", "爸爸")
    assert ["line 6" in notes[0], "line 7" in notes[1]] == [True, True]


@pytest.mark.parametrize(
    ("text", "message"), [("a,b\nc,d", "no Chinese"), ("买\n卖\n他", "meaning")]
)
def test_what_is_no_deck_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_tone_marks_and_numbers_agree():
    for marked, numbered in [("nǚ'ér", "nu:3 er2"), ("Māma", "ma1ma5"), ("lǜ", "lv4")]:
        assert sound_of(marked) == sound_of(numbered)
    assert sound_of("lù").letters != sound_of("lǜ").letters


@pytest.mark.parametrize(
    ("text", "credit"),
    [
        ('zh,en,zh_author\n你好吗？,"Hi, how are you?",Li\n', "zh_author: Li"),
        ("Hi, how are you?\t你好吗？\tCC-BY 2.0 #12\n", "CC-BY 2.0 #12"),
        ("12\t你好吗？\t34\tHi, how are you?\n", ""),
        ("你 好 吗\tNǐ hǎo ma?\tHi, how are you?\n", ""),
    ],
)
def test_a_bank_as_people_save_it(write, text, credit):
    [sentence] = read_bank(write("bank.txt", text), {}, [])
    assert (sentence.text, sentence.translation) == ("你好吗？", "Hi, how are you?")
    assert sentence.credit == credit
