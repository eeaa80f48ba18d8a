"""How people word a coding task, and the names, lines and quotations in their words."""

import re

QUOTED = r"`[^`\n]+`|\"[^\"\n]+\"|“[^”\n]+”|(?<!\w)'[^'\n]+'(?!\w)"
END = r"(?=[.;!?](?:\s|$)|\n|$)"
FORBIDDEN = (
    r"(?i)\b(?:do not|don['’]t|must not|should not|shouldn['’]t|never(?! read| used)|without|avoid|"
    r"keep|leave|leaving|rather than|instead of|no need to)\b"
    rf".*?(?:(?=, (?:just|but|only)\b)|{END})"
)
LEAD = (
    r"(?i)(?:^\W*|[.;:,!?\n]\s+(?:[-*] )?|\("
    r"|\b(?:and|then|also|please|just|only|by|you|to|should) )"
)

REMOVE = r"remov(?:e|ing)|delet(?:e|ing)|drop(?:ping)?|strip|prune|get rid of|take out|eliminate"
TIDY = r"clean ?up|clean|tidy(?: up)?|sort|organi[sz]e|optimi[sz]e|re-?order|dedupe|deduplicate"
WRITE = r"add|write|create|extend|implement"
REWRITE = r"update|fix|correct|reword|rewrite|improve|clarify|edit|change|translate|expand|adjust"
MOVE = r"mov(?:e|ing)|re-?order|sort|swap|hoist|rearrange|extract"
VERBS = (
    rf"{REMOVE}|{TIDY}|{WRITE}|{REWRITE}|{MOVE}|rename|make|use|return|replace|set|raise|throw|"
    r"convert|simplify|refactor|inline|handle|switch|bump|export|pass|log|wrap|split|merge"
)
CLAUSE_END = rf"(?:(?=,? (?:and|then|but|by) (?:then |also )?(?:{VERBS})\b)|{END})"
PLACE = (
    r"(?i)\s(?:in|from|inside|within|of|at|on|for|so|because|since|that|which|to|about)\s|[:,(] "
)

# "Remove" one of these, and what is wanted is a fix.
COMPLAINT = (
    r"(?i)\b(?:errors?|warnings?|complaints?|bugs?|crash(?:es)?|failures?|issues?|problems?|race|"
    r"dereference|mismatch(?:es)?|exception|squiggles?|anys?|casts?|ignores?)\W*$"
)
UNUSED = r"(?i)\b(?:unused|never (?:read|used)|not (?:used|accessed)|F401|F841|TS61[39]\d)"
SUPERFLUOUS = (
    r"(?i)([^.;,\n]{1,200}?) (?:(?:should|must|can|needs to) (?:be (?:removed|deleted)|go)|"
    r"(?:is|are) (?:redundant|unnecessary|no longer needed|not needed))"
)
# Behaviour that is to stop, said without a verb of removal.
UNWANTED = (
    r"(?i)\b(?:instead of|stop|no more|no longer|should(?: not|n['’]t)|do not|don['’]t|leftover|"
    rf"stray|no-)(?: an?)? ?((?:rais|throw|print|log|exit|console|debug)\S*)(.*?){END}"
)
DOCS = (
    r"(?i)\b(?:comments?|doc ?strings?|[jt]sdocs?|doc ?blocks?|docs?|documentation|todos?|fixmes?|"
    r"commented[- ]out)\b"
)
LAYOUT = r"formatting|indentation|white ?space|(?:single|double) quotes|semicolons|blank lines?"
TYPES = (
    r"(?i)\b(?:(?<!raise )(?<!throw )type[- ]?(?:errors?(?!\()|"
    r"check\w*|hints?|mismatch\w*|annotations?|issues?|problems?)|"
    r"typing|mypy|pyright|tsc|typescript|TS ?\(?\d{4,5}|compiles?|(?:the|a) build|annotat\w+|"
    r"(?:compiler?|compilation|ts|checker) errors?|strict(?: mode|NullChecks)|implicit any|"
    r"not assignable|incompatible|(?:return|argument|wrong(?: \w+)?) type|the type of|"
    r"does not exist on type|cannot find name|expected \d+ arguments|"
    r"has no (?:initializer|attribute)|(?:fix|correct) the types?|"
    r"(?:fix|resolve) (?:the |this |these |all )*errors?(?! mess| handl))\b"
    r"|: error\b"
)
NULLS = r"(?i)\b(?:null(?:able|ish)?|none|nonetype|undefined|optional|missing)\b"

_NAME = r"[`'\"“‘]?(?:[\w$]+\.)*([\w$#]++)(?:\(\))?[`'\"”’]?"
_SORTS = (
    r"(?i:the|a|private|public|local|exported|helper|function|method|class|variable|parameter|"
    r"argument|field|property|attribute|constant|type|interface|name|of|from)"
)
_TO = rf"(?: (?:to|as|into) | ?(?:->|→|=>) ?)(?:{_SORTS} )*{_NAME}"
# Each gives the words that describe the old name, and the new name.
_RENAMES = (
    rf"(?i)(?:\band|,) ((?:{_SORTS} )*\S+){_TO}",
    rf"(?i)(?:^|[.:;] )(.{{1,120}}?) should be (?:called|named|renamed to) {_NAME}",
    rf"(?i)\b(?:renam(?:e|ing):?|change the name) (?:of |from )?(.{{1,120}}?){_TO}",
)
_NO_NAME = r"(?i)something|an?|be|match|follow|use|avoid|make|reflect|(snake|camel)_?(case)?"

# A clause with one of these words is a part of that kind of task, and no further wish.
OWN_WORDS = {
    "type-error": r"types?|errors?|it|this|that|mypy|pyright|tsc|pass|compile|build|annotat\w+",
    "null-check": r"null|none|undefined|missing|check|guard|it|return|raise|throw",
    "rename": r"renam\w+|name|call\w*|us(?:es|ages?)|references?|imports?|exports?|tests?|docs?|"
    r"comments?|docstrings?|jsdoc|everywhere|accordingly",
    "imports": r"imports?|them",
    "removal": REMOVE,
    "docs": r"comments?|docstrings?|jsdoc|docs?|typos?|todos?",
    "format": rf"(?:re)?format|{LAYOUT}",
    "test": r"tests?",
}


def words_in(text: str) -> set[str]:
    """In lower case, with `snake_case` and `camelCase` both whole and in pieces."""
    whole = re.findall(r"[^\W\d][\w$]*", text)
    pieces = (piece for each in whole for piece in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", each))
    return {each.lower() for each in (*whole, *pieces)}


def names_in(text: str) -> set[str]:
    """Whole names, but not those of folders and files."""
    words = (e for e in text.split() if not re.search(r"\.(?:pyi?|[cm]?[jt]sx?)\b", e[:300]))
    return set(re.findall(r"[^\W\d][\w$]*", " ".join(words)))


def spelt_as_code(text: str) -> set[str]:
    """Names that cannot be mistaken for the words around them."""
    marked = re.findall(
        r"\b(?:\w+(?=\(|\.\w)|(?<=\w\.)\w+|[A-Z]{3,}\b|\w*(?:_|[a-z][A-Z])\w*)", text
    )
    return names_in(text) & set(marked) | {e for each in quoted_in(text) for e in names_in(each)}


def places_named(text: str) -> set[str]:
    """`total` in "in total", and `add` in "from the method Cart.add"."""
    inside = r"(?i)\b(?:in|from|inside|within|of|to) (?:the )?(?:(?:function|method|class) )?(\S+)"
    return {re.findall(r"[\w$]+", e)[-1] for e in re.findall(inside, text) if names_in(e)}


def renames_in(text: str) -> dict[str, str]:
    found = {}
    for described, new in (pair for each in _RENAMES for pair in re.findall(each, text)):
        # "The internal helper calc in cart.py", "the amt parameter of add", "the method from a".
        phrase = re.split(r" (?:in|of|inside|within|on|across|everywhere)\b", described)[0]
        names = re.findall(_NAME, phrase)
        plain = [each for each in names if not re.fullmatch(_SORTS, each)] or names
        code = [each for each in names if each in spelt_as_code(phrase)]
        if plain and not re.fullmatch(_NO_NAME, new):
            found[(code or plain)[-1]] = new
    return found


def quoted_in(text: str) -> list[str]:
    return [each[1:-1] for each in re.findall(QUOTED, text)]


def lines_in(text: str) -> set[int]:
    """From "line 12", "lines 3-5", "a.py:12" and "a.ts(12,4)"."""
    span = r"(?i)(?:\blines? |\.[a-z]{2,3}[:(])(\d{1,5})(?: ?(?:-|–|to) ?(\d{1,5}))?"
    lines = {e for a, b in re.findall(span, text) for e in range(int(a), int(b or a) + 1)}
    return lines | set(map(int, re.findall(r"(?i)\blines \d+(?:, \d+)*,? and (\d{1,5})", text)))
