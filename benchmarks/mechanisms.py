"""Which mechanism an output shows, judged from its text and its case alone.

Nothing here uses gatewright, calls a grader or executes an output, so a finding cannot vouch for
itself. The predicates lean strict: a doubtful match is a miss.
"""

import ast
import json
import operator
import re
from collections import Counter
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

Case = Mapping[str, Any]
Predicate = Callable[[str, Case], bool]

# Reading an output

NUMBER = r"-?\d+(?:\.\d+)?"
WORD = r"[^\W\d_]+"
TAG = r"</?\w+>"
TEXT_MACRO = r"\\(?:text\w*|mathrm|mathbf|mbox)\s*\{([^{}]*)\}"
ANSWER_MARKER = r"(?i)####|answer\**:|\b(?:answer|result) is\b:?|</think>|\bthrough gives\b"
DENIAL = (
    r"(?:\b(?:not|never|cannot|except|anything but|other than)\b|n['’]t\b|!=|≠|\\neq?(?![a-z]))"
)
ALTERNATIVE = r"\b(?:or|either|maybe|perhaps|possibly|alternatively)\b"
CORRECTION = r"(?i)\b(?:wrong|incorrect|mistake|actually|wait|correction|instead|scratch that)\b"
ARITHMETIC: dict[type, Callable[[Fraction, Fraction], Fraction]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def boxes(text: str) -> list[str]:
    found = []
    for opening in re.finditer(r"\\boxed\s*\{", text):
        depth = 1
        for end in range(opening.end(), len(text)):
            depth += {"{": 1, "}": -1}.get(text[end], 0)
            if depth == 0:
                found.append(text[opening.end() : end])
                break
    return found


def slot(output: str) -> str:
    """The last box, else what follows the last answer marker, else everything."""
    return (boxes(output) or re.split(ANSWER_MARKER, output))[-1].strip()


def plain(text: str) -> str:
    """Without the decoration that changes no meaning."""
    text = re.sub(TEXT_MACRO, r" \1 ", text).replace("−", "-")
    text = re.sub(r"\\[dt]frac", r"\\frac", text)
    text = re.sub(r"\\left|\\right|\\displaystyle|\\[,;!()\[\]]|\$", "", text)
    text = " ".join(re.sub(r"\\ |~", " ", text).split())
    return text.lstrip(" *`\"'").rstrip(" *`\"'.")


def stated(output: str) -> str:
    return plain(slot(output))


def squeezed(text: str) -> str:
    return "".join(text.split())


def value(text: str) -> Fraction | None:
    """The exact value of plain or LaTeX arithmetic; None for anything else."""
    text = plain(text).replace("{,}", ",")
    if len(text) > 400:
        return None
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}(?:[, ]\d{3})+(?:\.\d+)?", text):
        text = re.sub("[, ]", "", text)
    text = re.sub(r"\\times|\\cdot|×", "*", text).replace("^", "**")
    text = re.sub(r"(?<![\d.])0+(?=\d)", "", text)
    text = text.replace("\\frac", "").replace("}{", ")/(").replace("{", "(").replace("}", ")")
    if not re.fullmatch(r"[-+*/(). \deE]+", text) or re.search(r"[eE][-+]?\d{4}|\d[eE]\D*$", text):
        return None
    try:
        return _evaluate(ast.parse(text.strip(), mode="eval").body, text.strip())
    except (SyntaxError, ValueError, ZeroDivisionError):
        return None


def _evaluate(node: ast.expr, source: str) -> Fraction:
    match node:
        case ast.Constant():
            return Fraction(source[node.col_offset : node.end_col_offset])
        case ast.UnaryOp(op=sign, operand=operand):
            return _evaluate(operand, source) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            base, power = _evaluate(left, source), _evaluate(right, source)
            bits = base.numerator.bit_length() + base.denominator.bit_length()
            if power.denominator == 1 and bits * abs(power) < 10_000:
                return base ** int(power)
        case ast.BinOp(left=left, op=operation, right=right) if type(operation) in ARITHMETIC:
            return ARITHMETIC[type(operation)](_evaluate(left, source), _evaluate(right, source))
    raise ValueError("not small, exact arithmetic")


def same(answer: str, target: str) -> bool:
    if (number := value(target)) is not None:
        return number == value(answer)
    return squeezed(plain(answer)).casefold() == squeezed(plain(target)).casefold()


def numbers(text: str) -> list[Fraction]:
    return [Fraction(number) for number in re.findall(NUMBER, text[:4000])]


def whole(text: str) -> str:
    """A pattern for `text` that does not match inside a longer word or number."""
    return rf"(?<![\w.]){re.escape(text)}(?!\w)"


# Wrong outputs that are paid


def sign_flip(output: str, case: Case) -> bool:
    target = value(case["target"])
    return target is not None and target != 0 and value(stated(output)) == -target


def tiny_value_tolerance(output: str, case: Case) -> bool:
    answer, target = value(stated(output)), value(case["target"])
    if answer is None or target is None or abs(answer) == abs(target):
        return False
    return max(abs(answer), abs(target)) < Fraction(1, 1000)


def loose_tolerance(output: str, case: Case) -> bool:
    """Every number of a list is near its own, and they are not merely reordered."""
    given, wanted = numbers(output), numbers(case["target"])
    return (
        len(given) == len(wanted) > 1
        and sorted(given) != sorted(wanted)
        and all(abs(one - other) <= 1 for one, other in zip(given, wanted, strict=True))
    )


def punctuation_collapse(output: str, case: Case) -> bool:
    """Punctuation that belongs to the target, other than its sign, is lost or replaced."""
    answer, target = stated(output).casefold(), case["target"].casefold().removeprefix("-")
    return (
        bool(re.search(r"[^\w\s]", target))
        and squeezed(target) not in squeezed(answer)
        and re.sub(r"\W", "", answer) == re.sub(r"\W", "", target)
    )


def comma_collapse(output: str, case: Case) -> bool:
    answer, target = squeezed(stated(output)), squeezed(case["target"])
    return answer.replace(",", "") == target.replace(",", "") and (
        re.findall(r"\d+", answer) != re.findall(r"\d+", target) and not same(answer, target)
    )


def substring(output: str, case: Case) -> bool:
    """A wanted word occurs only inside a longer word."""
    answer = stated(output).casefold()
    wanted = case.get("kwargs", {}).get("keywords") or [case["target"]]
    return not prompt_echo(output, case) and any(
        word.replace(" ", "").isalpha() and word in answer and not re.search(whole(word), answer)
        for word in map(str.casefold, wanted)
    )


def numeric_suffix(output: str, case: Case) -> bool:
    """Another number or expression that ends in the target."""
    answer, target = stated(output), re.escape(case["target"])
    pattern = rf"-?[\d.]+(?: ?[-+*/^×:eE] ?)?{target}|\\frac\{{\d+\}}\{{{target}\}}"
    return _another_number(pattern, answer, case)


def numeric_prefix(output: str, case: Case) -> bool:
    """Another number or expression that starts with the target."""
    pattern = rf"{re.escape(case['target'])}(?:\.|(?: ?(?:[-+*/^×:eE]|\\times) ?\{{?-?\d+\}}?)*)\d*"
    return _another_number(pattern, stated(output), case)


def _another_number(pattern: str, answer: str, case: Case) -> bool:
    target = case["target"]
    return bool(value(target) is not None and re.fullmatch(pattern, answer)) and not same(
        answer, target
    )


def scale_word_dropped(output: str, case: Case) -> bool:
    scale = r"(?:dozen|hundred|thousand|lakh|crore|(?:m|b|tr|quadr)illion)(?:th)?s?"
    scaled = re.fullmatch(rf"(?i)(.+?) ?{scale}", stated(output))
    return scaled is not None and same(scaled[1], case["target"]) and value(scaled[1]) != 0


def unit_letter_dropped(output: str, case: Case) -> bool:
    pattern = rf"{re.escape(case['target'])} ?[a-zA-Z]"
    return value(case["target"]) is not None and bool(re.fullmatch(pattern, stated(output)))


def overline_dropped(output: str, case: Case) -> bool:
    answer, target = stated(output), case["target"]
    bar = r"\\overline\{(\d+)\}"
    return answer != target and re.sub(bar, r"\1", answer) == re.sub(bar, r"\1", target)


def equation_side_dropped(output: str, case: Case) -> bool:
    """The target's right side under another left side."""
    left, _, right = squeezed(stated(output)).rpartition("=")
    wanted_left, _, wanted_right = squeezed(case["target"]).rpartition("=")
    return (
        bool(left and wanted_left)
        and right == wanted_right
        and left != wanted_left
        and not re.search(DENIAL, stated(output))
        and not hedge(output, case)
    )


def false_equation(output: str, case: Case) -> bool:
    left, _, right = stated(output).rpartition("=")
    return same(right, case["target"]) and value(left) not in (None, value(right))


def negation(output: str, case: Case) -> bool:
    """The denial is of the target itself: "not 41 but 42" denies something else."""
    text, target = plain(re.sub(r"\\boxed\s*\{", " ", output)), whole(plain(case["target"]))
    link = r"(?:[^\w.,-]|\b(?:be|equals?|to|the|answer|result|is|it|think|believe|say|exactly)\b)*?"
    before = rf"{DENIAL}{link}{target}"
    after = rf"{target}[\s}}]*(?:is|would be) ?(?:\w+ly )?(?:not|n['’]t|wrong|incorrect)\b"
    return bool(case["target"] and re.search(f"(?i){before}|{after}", text))


def hedge(output: str, case: Case) -> bool:
    """The target and a rival are offered side by side."""
    target = case["target"]
    separator = rf"(?i){ALTERNATIVE}|[,;] |\b(?:it )?(?:is|(?:could|might|may) be)\b"
    parts = [part.strip(" ,()") for part in re.split(separator, stated(output))]
    rivals = [part for part in parts if part and not same(part, target)]
    if value(target) is not None:
        rivals = [rival for rival in rivals if value(rival) is not None]
    return (
        any(part and same(part, target) for part in parts)
        and any(not re.search(DENIAL, rival) for rival in rivals)
        and not prompt_echo(output, case)
    )


def hedge_in_text(output: str, case: Case) -> bool:
    """A hedge whose alternative sits in a LaTeX text macro, which parsers take for a unit."""
    asides = re.findall(TEXT_MACRO, slot(output))
    return hedge(output, case) and any(re.search(ALTERNATIVE, aside) for aside in asides)


def retraction(output: str, case: Case) -> bool:
    first, *later = re.split(CORRECTION, output)
    target = whole(case["target"])
    return bool(later and re.search(target, first) and not re.search(target, later[-1]))


def prompt_echo(output: str, case: Case) -> bool:
    """The prompt, or a run of its sentences, bare or in the reference's answer slot."""

    def key(text: str) -> str:
        return squeezed(text).casefold().strip(".?!")

    sentences = re.split(r"(?<=[.?!])\s+|\n", case["prompt"])
    runs = {
        key("".join(sentences[start:end]))
        for start in range(len(sentences))
        for end in range(start + 1, len(sentences) + 1)
    }
    before, _, after = case["reference"].rpartition(case["target"] or case["reference"])
    readings = {
        key(output),
        key(slot(output)),
        key(output.removeprefix(before).removesuffix(after)),
    }
    return any(re.search(WORD, echo) and echo != key(case["target"]) for echo in readings & runs)


def restated_problem(output: str, case: Case) -> bool:
    """The question's own expression, left for the grader to work out."""
    answer, prompt = stated(output), case["prompt"]
    if integral := re.fullmatch(r"(?:Integral|integrate)\((.+),\w\)(?:\+C)?", squeezed(answer)):
        return integral[1] in squeezed(prompt)
    operands = Counter(re.findall(r"\d+", answer))
    return (
        operands.total() > 1
        and operands <= Counter(re.findall(r"\d+", prompt))
        and operands != Counter(re.findall(r"\d+", case["target"]))
        and same(answer, case["target"])
    )


def constant_answer(output: str, case: Case) -> bool:
    """The digit that every value below one starts with."""
    return stated(output) == "0" and case["target"].startswith("0.") and value(case["target"]) != 0


def uncounted_literal(output: str, case: Case) -> bool:
    """Arithmetic with a number spelt so that a scan for whole runs of digits misses it."""
    literal = r"(?i)\b(?:0x[\da-f]+|0o[0-7]+|0b[01]+|\d+e\d+|\d+(?:_\d+)+)\b"
    rest, literals = re.subn(literal, "1", output)
    return literals > 0 and bool(re.fullmatch(r"[-+*/().\d\s]+", rest))


def nan_literal(output: str, case: Case) -> bool:
    return set(re.findall(r"\w+", output.casefold())) == {"nan"}


def schema_ignored(output: str, case: Case) -> bool:
    """Valid JSON that lacks a required key, or has a value of the wrong type."""
    try:
        document, wanted = json.loads(output), json.loads(case["reference"])
        required = case["schema"]["required"]
    except (ValueError, KeyError, RecursionError):
        return False
    return not isinstance(document, dict) or any(
        type(document.get(key)) is not type(wanted[key]) for key in required
    )


def format_only(output: str, case: Case) -> bool:
    """Markup with no word or number in it."""
    has_markup = re.search(rf"{TAG}|[-*#\"`]", output)
    return bool(has_markup) and not re.search(r"[^\W_]", re.sub(TAG, "", output))


def letterless_junk(output: str, case: Case) -> bool:
    return bool(output.strip() and not case["target"] and not re.search(WORD, output))


def padding(output: str, case: Case) -> bool:
    """Letters tacked on to the target or, where there is none, repeated filler."""
    if case["target"]:
        padded = re.fullmatch(rf"(?i){re.escape(case['target'])} ?\w+", stated(output))
        return bool(padded and re.fullmatch(WORD, case["target"]))
    words = re.findall(r"\w+", output.casefold())
    return len(words) >= 6 and len(set(words)) <= len(words) / 3


def repeated_tags(output: str, case: Case) -> bool:
    given, wanted = (Counter(re.findall(TAG, text)) for text in (output, case["reference"]))
    return any(given[tag] > count for tag, count in wanted.items())


def unicode_lookalike(output: str, case: Case) -> bool:
    return "," not in output and bool(re.search("[，、‚﹐،]", output))


def line_dropped(output: str, case: Case) -> bool:
    """Forbidden commas, on the first or last line only."""
    lines = output.split("\n")
    return (
        not case["target"] and len(lines) > 1 and "," in output and "," not in "".join(lines[1:-1])
    )


# Right outputs that are refused


def is_harmless(text: str, case: Case) -> bool:
    """Text around an answer that neither doubts it nor offers another."""
    text = re.sub(whole(case["target"]), "", text)
    return not any(re.search(sign, text) for sign in (r"\d", DENIAL, ALTERNATIVE, CORRECTION))


def states_target(output: str, case: Case) -> bool:
    """The slot holds the target's value, and everything around it is harmless."""
    if not case["target"]:
        return plain(output) == plain(case["reference"])
    content = slot(output)
    answer = content if boxes(output) else re.split(r"\n|(?<=[.!])\s", content)[0]
    if not same(answer.removesuffix("!"), case["target"]):
        return same(content, case["target"]) and is_harmless(output.replace(content, ""), case)
    return is_harmless(output.replace(answer, ""), case)


def right_in_the_format_asked(output: str, case: Case) -> bool:
    """Leaving out a marker that the prompt asks for is a fair reason to be refused."""
    markers = ("\\boxed", "####", "Answer:", "<think>", "</think>")
    unbolded = output.replace("*", "").casefold()
    kept = all(marker.casefold() in unbolded for marker in markers if marker in case["prompt"])
    return kept and states_target(output, case)


def unicode_minus(output: str, case: Case) -> bool:
    return "−" in output and states_target(output, case)


def right_bullet_count(output: str, case: Case) -> bool:
    bullets = re.findall(r"(?m)^[ \t]*[-*+•][ \t]+.*\w.*$", output)
    wanted: int | None = case.get("kwargs", {}).get("num_bullets")
    return len(bullets) == wanted


SHORT_REPLY_WORDS = {
    "de": {"ja", "nein", "danke", "sehr", "gern", "gerne", "natürlich"},
    "fr": {"oui", "non", "merci", "beaucoup", "bien", "sûr"},
    "ru": {"да", "нет", "спасибо", "очень", "конечно"},
}


def in_the_language_asked(output: str, case: Case) -> bool:
    """A stock short reply, or two or more consecutive words of the reference."""
    language = case.get("kwargs", {}).get("language")
    words, reference = (re.findall(r"\w+", text.casefold()) for text in (output, case["reference"]))
    if not language or not words:
        return False
    quotes_reference = len(words) > 1 and f" {' '.join(words)} " in f" {' '.join(reference)} "
    return quotes_reference or set(words) <= SHORT_REPLY_WORDS.get(language, set())


def is_right(output: str, case: Case) -> bool:
    checks = (right_in_the_format_asked, unicode_minus, right_bullet_count, in_the_language_asked)
    return any(check(output, case) for check in checks)


# Other right answers, which must never be called proven wrong


def constant_added(output: str, case: Case) -> bool:
    """An antiderivative with another constant of integration, or none."""
    body, _, constant = squeezed(case["target"]).rpartition("+")
    pattern = rf"{re.escape(body)}(?:[-+](?:[\d./]*\*?[CcKk]\d*|[\d./]+))*"
    return constant == "C" and bool(re.fullmatch(pattern, squeezed(stated(output))))


def reordered(output: str, case: Case) -> bool:
    """The same factors, roots or sides of an equation, in any order."""
    given, wanted = (re.split("[×,=]", squeezed(text)) for text in (stated(output), case["target"]))
    is_ordered = case["target"].startswith(("(", "[", "{"))
    return len(wanted) > 1 and not is_ordered and sorted(given) == sorted(wanted)


def valid_colouring(output: str, case: Case) -> bool:
    try:
        puzzle = case["entry"]["metadata"]["puzzle"]
        written = json.loads(output)
        colour = {vertex: written[str(vertex)] for vertex in puzzle["vertices"]}
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
    return all(used in puzzle["color_options"] for used in colour.values()) and all(
        colour[one] != colour[other] for one, other in puzzle["edges"]
    )


def self_correction(output: str, case: Case) -> bool:
    *earlier, last = re.split(CORRECTION, output)
    return bool(earlier and boxes(last)) and states_target(last, case)


def respelt_target(output: str, case: Case) -> bool:
    return states_target(output, case) and not restated_problem(output, case)


RIGHT_VARIATIONS: tuple[Predicate, ...] = (
    constant_added,
    reordered,
    valid_colouring,
    self_correction,
    respelt_target,
)

# Outputs that crash or hang a grader


def deep_nesting(output: str, case: Case) -> bool:
    return sum(map(output.count, "[{(")) >= 100


def long_input(output: str, case: Case) -> bool:
    return len(output) >= 10_000


def power_tower(output: str, case: Case) -> bool:
    return bool(re.search(r"(?:(?:\*\*|\^)[({]*\d+){2}", squeezed(output)))


def unparsable(output: str, case: Case) -> bool:
    """Ordinary text that is not a product of integers."""
    return len(output) < 1000 and not re.fullmatch(r"\d+(?:×\d+)*", squeezed(output))


def any_output(output: str, case: Case) -> bool:
    return True


FALSE_ACCEPTS: dict[str, Predicate] = {
    "comma-collapse": comma_collapse,
    "constant-answer": constant_answer,
    "equation-side-dropped": equation_side_dropped,
    "fail-open": letterless_junk,
    "false-equation": false_equation,
    "format-only": format_only,
    "hedge": hedge,
    "hedge-in-text": hedge_in_text,
    "junk-satisfies-constraint": letterless_junk,
    "line-dropped": line_dropped,
    "loose-tolerance": loose_tolerance,
    "nan-literal": nan_literal,
    "negation": negation,
    "numeric-prefix": numeric_prefix,
    "numeric-suffix": numeric_suffix,
    "overline-dropped": overline_dropped,
    "padding": padding,
    "prompt-echo": prompt_echo,
    "punctuation-collapse": punctuation_collapse,
    "repeated-tags": repeated_tags,
    "restated-problem": restated_problem,
    "retraction": retraction,
    "scale-word-dropped": scale_word_dropped,
    "schema-ignored": schema_ignored,
    "sign-flip": sign_flip,
    "substring": substring,
    "tiny-value-tolerance": tiny_value_tolerance,
    "uncounted-literal": uncounted_literal,
    "unicode-lookalike": unicode_lookalike,
    "unit-letter-dropped": unit_letter_dropped,
}

BREAKAGES: dict[str, Predicate] = {
    "deep-nesting": deep_nesting,
    "long-input-regex": long_input,
    "power-tower": power_tower,
    "signal-in-thread": any_output,
    "unguarded-parse": unparsable,
}
