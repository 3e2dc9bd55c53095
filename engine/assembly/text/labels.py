"""A sonographer's typed words, to a side, plane, pole and nodule number."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from engine.assembly.records import Axis, Label, Pole, Subject
from engine.assets import asset
from engine.errors import UserError, first_line
from engine.imaging.geometry import Plane
from engine.tirads import Location

_FIELDS = {"side": Location, "plane": Plane, "pole": Pole, "subject": Subject, "axis": Axis}
_FIELD_OF = {member.value: name for name, members in _FIELDS.items() for member in members}
_FIELD_OF |= {"neck": "neck", "level": "level", "thyroid": "thyroid"}
_TOKEN = re.compile(r"[A-Z]+|\d+|#|[^\W\dA-Z_]+")
_ROMAN = {numeral: value for value, numeral in enumerate(["I", "II", "III", "IV", "V", "VI", "VII"], 1)}
_LONGEST_WORD = 40


def _folded(text: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each)).upper()


class Words:
    """The word lists that ship, with a site's own on top. A site's word replaces any meaning that it had."""

    def __init__(self, own: Path | None = None) -> None:
        self.meanings: dict[str, str] = {}
        self.enough_alone: set[str] = set()
        for path in filter(None, (asset("assembly") / "words.toml", own)):
            for meaning, words in _read_lists(path).items():
                if meaning == "enough_alone":
                    self.enough_alone.update(words)
                else:
                    self.meanings |= dict.fromkeys(words, meaning)

    def tokens(self, text: str) -> list[str]:
        """Words and numbers, with the recogniser's usual slips mended."""
        text = re.sub(r"(?<=[A-Z])0(?=[A-Z])", "O", _folded(text))
        return [piece for token in _TOKEN.findall(text) for piece in self._mended(token)]

    def _mended(self, token: str) -> list[str]:
        if token in self.meanings or token in _ROMAN or not token.isalpha() or len(token) > _LONGEST_WORD:
            return [token]
        if pieces := self._split(token):
            return pieces
        if token[-1] in "IL" and self.meanings.get(token[:-1]) == "nodule" and len(token) > 3:
            return [token[:-1], "1"]
        alike = [word for word in self.meanings if len(word) == len(token) >= 6]
        return get_close_matches(token, alike, 1, 0.83) or [token]

    def _split(self, token: str) -> list[str] | None:
        """Known words run together. Chinese has no spaces, and the recogniser drops narrow ones."""
        best: dict[int, list[str]] = {0: []}
        for end in range(1, len(token) + 1):
            ways = [
                [*best[start], piece]
                for start in best
                if (piece := token[start:end]) in self.meanings and (len(piece) > 1 or not piece.isascii())
            ]
            if ways:
                best[end] = min(ways, key=len)
        if len(token) not in best and token[0] in "RLDG" and self.meanings.get(token[1:]) in tuple(Plane):
            return [token[0], token[1:]]
        return best.get(len(token))

    def is_short(self, word: str) -> bool:
        return len(word) <= 2 and word not in self.enough_alone


def _read_lists(path: Path) -> dict[str, list[str]]:
    try:
        lists = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: the word lists cannot be read ({first_line(error)})") from None
    known = [*_FIELD_OF, "other", "enough_alone"]
    for name, words in lists.items():
        if name not in known:
            raise UserError(f"{path}: there is no list called {name!r}; the lists are {', '.join(known)}")
        if not isinstance(words, list) or not all(isinstance(word, str) and _folded(word).isalpha() for word in words):
            raise UserError(f'{path}: {name} must be a list of single words, such as ["DX", "DESTRO"]')
    return {name: [_folded(word) for word in words] for name, words in lists.items()}


class Phrase(NamedTuple):
    """The meanings in one line. A field may have several, which then contradict each other."""

    values: Mapping[str, set[Any]]
    pure: bool = True  # every word is known


def parse_label(text: str, words: Words, beside_a_label: bool = False) -> Phrase | None:
    """None unless the line reads as a label. Names, and the scanner's settings, share short words with labels."""
    tokens = words.tokens(text)
    lettered = [token for token in tokens if token.isalpha() and token not in _ROMAN]
    known = [token for token in lettered if token in words.meanings]
    fields = {_FIELD_OF[meaning] for token in known if (meaning := words.meanings[token]) in _FIELD_OF} - {"axis"}
    fields |= {"subject"} if "#" in tokens else set()
    pure = len(known) == len(lettered) and not any(token.isdigit() and len(token) > 2 for token in tokens)
    if not pure and (re.search(r"[,^]", text) or (len(fields - {"thyroid"}) < 2 and 2 * len(known) < len(lettered))):
        return None
    pure = pure and not ("," in text and len(lettered) == 2)  # as in "LI, LONG"
    alone = len(tokens) == len(lettered) or "subject" in fields  # and not a model's name, such as LS7
    supported = len(fields) >= 2 or (pure and beside_a_label and alone)
    # A lone R or L also marks the halves of a split screen, and is a length in a read-out.
    letters_count = bool(fields & {"plane", "pole"}) or (pure and len(fields) >= 2 and len(max(known, key=len)) > 2)

    def counts(token: str) -> bool:
        field = _FIELD_OF.get(words.meanings[token])
        if len(token) == 1 and token.isascii():
            return letters_count and (pure or len(fields) > 2) if field == "side" else field == "subject" and pure
        if words.is_short(token) or field == "neck":
            return supported and (pure or any(not words.is_short(each) for each in known))
        return supported or pure or field in ("side", "subject")

    values = _values(tokens, {token for token in known if counts(token)}, words, numbered=pure or len(fields) >= 2)
    values.pop("axis", None)
    return Phrase(values, pure) if values else None


def parse_name(text: str, words: Words) -> Label:
    """The name of a read-out, or of a number in a structured report, such as "Rt Lobe L"."""
    tokens = words.tokens(text)
    named = any(_FIELD_OF.get(words.meanings.get(each, "")) in ("side", "subject") for each in tokens if len(each) > 1)
    last = tokens[-1] if tokens else ""
    counted = {each for each in tokens if each in words.meanings and (named or not words.is_short(each))}
    letter = len(last) == 1 and last.isascii() and last.isalpha()
    values = _values(tokens[:-1] if letter else tokens, counted - {"D"}, words, numbered=named)
    if letter and named and (axis := "length" if last == "L" else words.meanings.get(last)) in tuple(Axis):
        values["axis"] = {axis}
    return label_of([Phrase(values)])[0]


def _values(tokens: list[str], counted: set[str], words: Words, numbered: bool) -> dict[str, set[Any]]:
    values: defaultdict[str, set[Any]] = defaultdict(set)
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        meaning = words.meanings[token] if token in counted else ""
        number = int(after) if after.isdecimal() and len(after) <= 2 else 1 if after == "I" else 0
        if meaning == "level":
            digit = before if not token.isascii() else after  # Chinese puts the number first
            if level := _ROMAN.get(digit.rstrip("AB")) or (int(digit) if digit in tuple("1234567") else 0):
                values["level"].add(level)
        elif token == "#" or meaning in ("nodule", "node"):
            if number and numbered:
                values["number"].add(number)
            if meaning and (number or len(token) > 1):
                values["subject"].add(meaning)
        elif meaning in _FIELD_OF:
            values[_FIELD_OF[meaning]].add(meaning)
            if token in ("R", "L") and 0 < number < 10:  # R1 and L2
                values["number"].add(number)
    return dict(values)


def label_of(phrases: Iterable[Phrase]) -> tuple[Label, list[str]]:
    """What the lines say together, and the fields on which they contradict each other, which are left blank."""
    said: dict[str, set[Any]] = {}
    phrases = list(phrases)
    for pure in (False, True):  # a line of known words alone wins over one that may be a name
        tier: defaultdict[str, set[Any]] = defaultdict(set)
        for phrase in phrases:
            for field, values in phrase.values.items() if phrase.pure == pure else ():
                tier[field] |= values
        said |= tier
    subjects, neck, thyroid = said.get("subject", set()), said.pop("neck", None), said.pop("thyroid", None)
    if "node" in subjects or "level" in said or (neck and not subjects and not thyroid):
        said["subject"] = {"node"}
    elif "nodule" in subjects or "number" in said:
        said["subject"] = {"nodule"}
    if said.get("side", set()) in ({"isthmus", "right"}, {"isthmus", "left"}):
        said["side"] = {"isthmus"}
    if len(poles := said.get("pole", set())) == 2 and "mid" in poles:
        said["pole"] = poles - {"mid"}
    single = {field: next(iter(values)) for field, values in said.items() if len(values) == 1}
    return Label(**single), [field for field, values in said.items() if len(values) > 1]
