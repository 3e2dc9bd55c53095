"""When two headers are of one patient or one study, and when they only might be.

Only equal keys are joined without asking. Equality is transitive, so the order of importing changes nothing, and a
header with blanks never becomes a bridge between two people.
"""

import re
import unicodedata
from datetime import date

from engine.files import fingerprint_of
from engine.imaging.scan import Identity, StudyDetails

# What anonymisers and hurried operators write in place of a name or an ID.
_STAND_IN_WORD = re.compile(
    r"(anon|anonym\w*|unknown|unnamed|none|null|no|name|noname|id|patient|test|demo|removed|deidentified|de|identified"
    r"|emergency|n|a|na|last|first|lastname|firstname|x+|0+)"
)
_STAND_IN_DATES_UNTIL = date(1901, 1, 1)


def folded(text: str) -> str:
    """Without case or accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in letters if not unicodedata.combining(each))


def name_words(name: str) -> tuple[str, ...]:
    """Of its first spelling. There are none in a stand-in for a name."""
    words = _words(next(filter(None, name.split("=")), ""))
    return () if all(map(_STAND_IN_WORD.fullmatch, words)) else words


def real_id(identity: Identity) -> str:
    """Blank for a stand-in."""
    return "" if all(map(_STAND_IN_WORD.fullmatch, _words(identity.patient_id))) else identity.patient_id


def patient_key(identity: Identity) -> tuple[object, ...] | None:
    """None where the header cannot tell this person from another: it needs an ID, and a name or a birth date."""
    words, born = name_words(identity.name), _real_date(identity.birth_date)
    return (identity.patient_id, identity.issuer, words, born) if real_id(identity) and (words or born) else None


def study_key(identity: Identity, details: StudyDetails) -> str:
    """A UID alone is not enough, since anonymisers and scanners reuse them."""
    facts = identity.study_uid, identity.study_date, identity.patient_id, _words(identity.name), identity.birth_date
    if patient_key(identity):
        return fingerprint_of(*facts)  # without the issuer, which a PACS often adds to the scanner's header
    return fingerprint_of(*facts, identity.issuer, details.study_time, details.accession, details.sex)


def names_its_study(identity: Identity) -> bool:
    """Whether the header can say which images belong together. If not, their folder does."""
    return bool(identity.study_uid and (real_id(identity) or _real_date(identity.study_date)))


def is_near_match(first: Identity, second: Identity) -> bool:
    """One ID with a name or birth date that does not rule it out, or one name and birth date under two IDs."""
    names = name_words(first.name), name_words(second.name)
    births = _real_date(first.birth_date), _real_date(second.birth_date)
    alike = bool(set(names[0]) & set(names[1]))
    same_birth = births[0] is not None and births[0] == births[1]
    if real_id(first) and first.patient_id == second.patient_id:
        return alike or same_birth or not (all(names) and all(births))
    shorter, longer = sorted(names, key=len)
    return same_birth and alike and set(shorter[:2]) <= set(longer)


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", folded(text)))


def _real_date(day: date | None) -> date | None:
    return day if day and day > _STAND_IN_DATES_UNTIL else None
