"""The reader's own words among the generated ones: keeping both up to date, and telling which are worrying."""

import re
from collections import defaultdict
from difflib import SequenceMatcher

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bDr\.)(?<!\bvs\.)(?<!\bapprox\.)[ \t]+|(\n)")
_WORRYING = re.compile(
    r"suspic|suspect|malignan|metasta|\bmets?\b|recurren(?!t laryngeal)|residual|carcinoma|cancer|lymphoma|tumou?r"
    r"|neoplas|\bmass|invad|invasi|infiltrat|extra-?thyroid|worr|concern|abnormal|patholog|enlarg|adenopath|necro"
    r"|microcalc|\bTR ?[45]|biops|\bFNA|thromb|palsy|paralys|compress|urgent|indeterminate|atypi",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(
    r"[;:,(]| - |\b(?:but|however|although|though|whereas|while|except|apart from|other than|besides|and|with)\b", re.I
)
_DENIAL = re.compile(r"\s*(?:there (?:is|are) )?no\b", re.IGNORECASE)
_PREPOSITION = r"\b(?:in|within|inside|at|on|to|from|around|beside|near|behind|than)\b"
# "No change in the metastasis" and "no flow within a mass" deny neither.
_FALSE_DENIAL = re.compile(
    r"\b(?:change|growth|increase|decrease|reduction|progress|regress|improve|response|resolution|longer|doubt"
    r"|larger|smaller|known|normal|hilum|benign|exclu|rule)"
    rf"|(?:{_PREPOSITION}|\b(?:the|this|these|its)\b|\d).*(?:{_WORRYING.pattern})",
    re.IGNORECASE,
)
_NORMAL = re.compile(r"\b(?:normal|unremarkable|benign|reactive|homogeneous|patent|intact|clear)\b", re.IGNORECASE)
_NEGATION = re.compile(
    r"\b(?:no|not|non|never|loss|lost|without|absen\w+|lack\w*|unlike\w*|cannot)\b|n't", re.IGNORECASE
)


def sentences(text: str) -> list[str]:
    return [piece for piece in _pieces(text) if piece != "\n"]


def merged(typed: str, generated_then: str, generated_now: str) -> str:
    """The reader's edits, made again on today's generated text. Sentences that they left alone follow the findings."""
    if generated_then == generated_now:
        return typed
    if not generated_then:
        return "\n".join(filter(None, (generated_now, typed)))
    base = _pieces(generated_then)
    kept_by_reader, added_by_reader = _edits(base, _pieces(typed))
    kept_by_app, added_by_app = _edits(base, _pieces(generated_now))
    pieces: list[str] = []
    for index in range(len(base) + 1):
        pieces += added_by_app[index]
        pieces += [each for each in added_by_reader[index] if each == "\n" or each not in added_by_app[index]]
        if index in kept_by_reader & kept_by_app:
            pieces.append(base[index])
    lines = (line.strip() for line in " ".join(pieces).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def own_sentences(text: str, generated: str) -> list[str]:
    theirs = set(sentences(generated))
    return [sentence for sentence in sentences(text) if sentence not in theirs and any(map(str.isalpha, sentence))]


def is_reassuring(sentence: str) -> bool:
    """True only of plain denials and plain normals. What this cannot read counts as a finding."""
    clauses = [clause for clause in _CLAUSE_END.split(sentence) if re.search(r"\w", clause)]
    if _is_one_denial(sentence, clauses):
        clauses = [sentence]
    return all(_denies(clause) or _is_normal(clause) for clause in clauses)


def worrying_words(sentence: str) -> list[str]:
    return [] if is_reassuring(sentence) else [word.lower() for word in _WORRYING.findall(sentence)]


def _is_one_denial(sentence: str, clauses: list[str]) -> bool:
    """As in "No mass, node or collection", where the clauses are only the items of a list."""
    if len(clauses) != sentence.count(",") + 1 or not (last := re.match(r"(.*?)\bor\b", clauses[-1])):
        return False
    items = " ".join([*clauses[1:-1], last[1]])
    return not re.search(rf"\d|\b(?:an?|is|are|one)\b|{_PREPOSITION}", items, re.IGNORECASE)


def _denies(clause: str) -> bool:
    return bool(_DENIAL.match(clause)) and not _FALSE_DENIAL.search(clause)


def _is_normal(clause: str) -> bool:
    return bool(_NORMAL.search(clause)) and not _WORRYING.search(clause) and not _NEGATION.search(clause)


def _pieces(text: str) -> list[str]:
    """Sentences, and the line breaks between them."""
    return [
        piece if piece == "\n" else piece.strip()
        for piece in _SENTENCE_END.split(text)
        if piece and piece.strip(" \t\r")
    ]


def _edits(base: list[str], edited: list[str]) -> tuple[set[int], defaultdict[int, list[str]]]:
    """Which pieces of `base` are kept, and what is added before each."""
    kept: set[int] = set()
    added = defaultdict[int, list[str]](list)
    for change, start, end, new_start, new_end in SequenceMatcher(None, base, edited, autojunk=False).get_opcodes():
        if change == "equal":
            kept.update(range(start, end))
        else:
            added[end] += edited[new_start:new_end]
    return kept, added
