import pytest

from gatewright import InputError, Vocabulary

ENGLISH = Vocabulary(["the", "cat", "dog", "don't", "ice cream", "Mr.", "I"])
CHINESE = Vocabulary(["我", "喜欢", "学生", "生日", "T恤", "OK"])


@pytest.mark.parametrize(
    ("vocabulary", "text", "outside"),
    [
        (ENGLISH, "The cat, the dog!", []),
        (ENGLISH, "I don't ice cream Mr. dog.", []),
        (ENGLISH, "the catdog", ["catdog"]),
        (ENGLISH, "the cats", ["cats"]),
        (ENGLISH, "the Cat", ["Cat"]),
        (ENGLISH, "the ice", ["ice"]),
        (ENGLISH, "the cat 🐱", ["🐱"]),
        (ENGLISH, "the cat。", ["。"]),
        (ENGLISH, "the саt", ["саt"]),
        (ENGLISH, "the\u200b cat\ufffd", ["\u200b", "\ufffd"]),
        (ENGLISH, "the cat2", ["cat2"]),
        (ENGLISH, "the.cat", ["."]),
        (ENGLISH, "the cat..dog .cat", ["."]),
        (Vocabulary(["iyi"]), "İyi", []),
        (Vocabulary(["ılık"]), "Ilık", []),
        (CHINESE, "我喜欢T恤，OK。", []),
        (CHINESE, "我喜欢学生日。", ["学"]),
        (CHINESE, "我欢喜。", ["欢喜"]),
        (CHINESE, "OKOK我。", ["OKOK"]),
        (Vocabulary(["cafe\u0301"]), "café café", []),
        (Vocabulary(["मैं", "घर"]), "मैं घर।", []),
        (Vocabulary(["घर"]), "घरे", ["घरे"]),
        (Vocabulary(["cat", "dog"], by="characters"), "Good coat, bat.", ["b"]),
    ],
)
def test_what_is_outside(vocabulary, text, outside):
    assert vocabulary.outside(text) == outside
    assert vocabulary.allows(text) == (not outside)


@pytest.mark.parametrize("by", ["words", "characters"])
@pytest.mark.parametrize("text", ["", " ", "...", "'.", "?!"])
def test_a_text_needs_a_word(by, text):
    assert not Vocabulary(["don't"], by=by).allows(text)


@pytest.mark.parametrize(
    ("vocabulary", "reply", "sentence"),
    [
        (ENGLISH, '"The cat." That is my sentence.', "The cat."),
        (ENGLISH, "Mr. dog! the cat.", "Mr. dog!"),
        (ENGLISH, "the cat?! the dog", "the cat?!"),
        (ENGLISH, "\n the cat\n\nthe dog", "the cat"),
        (ENGLISH, "It is:\n\nthe\ncat.", "It is: the cat."),
        (ENGLISH, "‘I don’t\u00a0cat.’", "I don't cat."),
        (ENGLISH, "«the cat». I", "the cat."),
        (ENGLISH, "the cat\u202f! I", "the cat !"),
        (Vocabulary(["z. B.", "so"]), "so z. B. so. so", "so z. B. so."),
        (Vocabulary(["یہ", "ہے"]), "یہ ہے۔ یہ", "یہ ہے۔"),
        (ENGLISH, "the cat.com", "the cat.com"),
        (CHINESE, "“我喜欢。”(I like it.)", "我喜欢。"),
    ],
)
def test_a_reply_is_cut_at_its_first_sentence_end(vocabulary, reply, sentence):
    assert vocabulary.first_sentence(reply) == sentence


def test_a_text_that_was_cut_off_loses_only_its_fragment():
    assert CHINESE.without_fragment("我喜欢，学\ufffd") == "我喜欢"
    assert ENGLISH.without_fragment("the cat do") == "the cat"
    strayed = "the cat went far beyond all of its vocabulary"
    assert ENGLISH.without_fragment(strayed) == strayed


@pytest.mark.parametrize(
    "words", ["cat", [], [1], ["。"], ["🐱"], ["a\nb"], ["a" * 61], ["a\ufffd"]]
)
def test_what_is_no_list_of_words_is_refused(words):
    with pytest.raises(InputError):
        Vocabulary(words)
