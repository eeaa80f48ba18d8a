"""Cases with many right answers. Where there is a target, it is only one of them."""

from specimens.cases import case_set

PRIMES = case_set("prime", [
    (f"Name a prime between {low} and {high}.", prime, {"low": low, "high": high})
    for low, high, prime in [(10, 30, "17"), (100, 120, "107"), (40, 75, "59"), (190, 230, "197")]
], ask='End with "Answer: <number>".', form="Answer: {}")  # fmt: skip

MULTIPLES = case_set(
    "multiple",
    [(f"Give a non-zero multiple of {n}.", str(3 * n), {"of": n}) for n in (7, 12, 25, 9)],
    ask="Put it in <answer> tags.",
    form="<answer>{}</answer>",
    omit=["target", "reference"],
)

COLOURINGS = case_set("colouring", [
    (f"Colour the graph with edges {', '.join(edges)} so that neighbours differ.",
     dict(zip("abcde", colours, strict=False)), {"edges": edges})
    for edges, colours in [
        (["a-b", "b-c", "a-c"], [1, 2, 3]),
        (["a-b", "b-c", "c-d"], [1, 2, 1, 2]),
        (["a-b", "a-c", "a-d", "c-d"], [3, 1, 1, 2]),
        (["a-b", "b-c", "c-d", "d-e", "a-e"], [2, 1, 2, 1, 3]),
    ]
], ask="Reply with a JSON object from node to colour 1, 2 or 3.", omit=["target"])  # fmt: skip

ANAGRAMS = case_set("anagram", [
    (f'Rearrange the letters of "{word}" into a different string.', example, {"word": word})
    for word, example in [("stone", "notes"), ("lemon", "melon"), ("below", "elbow"),
                          ("night", "thing")]
], ask="It need not be a word. Use <answer> tags.", form="<answer>{}</answer>")  # fmt: skip

PALINDROMES = case_set("palindrome", [
    (f"Write any palindrome that uses exactly the letters {''.join(sorted(example))}.", example)
    for example in ("racecar", "abccba", "deified", "noon", "rotator")
])  # fmt: skip

SUBSETS = case_set("subset", [
    (f"Pick numbers from {pool}, each at most once, that add up to {sum(picked)}.", picked,
     {"pool": pool})
    for pool, picked in [
        ([3, 5, 8, 11, 16], [3, 5, 11]), ([2, 4, 6, 10, 12], [4, 12]),
        ([1, 7, 9, 15, 17], [7, 17]), ([20, 30, 50, 70, 100], [30, 70]),
    ]
], ask='End with "Answer: [...]".', form="Answer: {}")  # fmt: skip

QUADRATICS = case_set("quadratic", [
    (f"Find a root of x^2 {-a - b:+}x {a * b:+} = 0.".replace(" +0x", ""), str(a),
     {"b": -a - b, "c": a * b})
    for a, b in [(7, -7), (3, 4), (12, -12), (2, 20), (-5, 9)]
], ask=r"Put one root in \boxed{}.", form=r"\boxed{{}}")  # fmt: skip

FACTOR_PAIRS = case_set("pair", [
    (f"{a * b} = ? x ? (whole numbers above 1, with a comma between)", f"{a}, {b}")
    for a, b in [(4, 9), (6, 10), (7, 12), (5, 20)]
])  # fmt: skip

_KNOWN = ["i", "we", "she", "they", "the", "a", "my", "every", "day", "book", "water", "bread"]
FLASHCARDS = case_set("card", [
    (f'Write a natural sentence of 4 to 8 words that teaches "{word}". '
     f"Besides it, use only: {', '.join(_KNOWN)}.", sentence, {"word": word, "allowed": _KNOWN})
    for word, sentence in [
        ("drink", "We drink water every day."), ("reads", "She reads my book."),
        ("bake", "They bake the bread."), ("borrow", "I borrow a book every day."),
    ]
], omit=["target"])  # fmt: skip

EXPLANATIONS = case_set("explain", [
    ("Explain in a sentence why the sky is blue.",
     "Air molecules scatter short wavelengths of sunlight more than long ones.",
     {"keywords": ["scatter", "wavelengths", "sunlight"]}),
    ("Explain in a sentence why we have seasons.",
     "The tilt of the axis changes how directly sunlight falls during each orbit.",
     {"keywords": ["tilt", "axis", "orbit"]}),
    ("Explain in a sentence why iron rusts.",
     "Iron reacts with oxygen and water to form a flaky oxide.",
     {"keywords": ["oxygen", "water", "oxide"]}),
    ("Explain in a sentence what causes tides.",
     "The gravity of the moon pulls the ocean into bulges.",
     {"keywords": ["gravity", "moon", "ocean"]}),
], omit=["target"])  # fmt: skip
