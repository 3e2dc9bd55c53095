"""The distances that a scanner prints for its calipers."""

import re
import unicodedata
from typing import NamedTuple

from engine.assembly.records import Label
from engine.assembly.text.labels import Words, parse_name
from engine.tirads.size import LARGEST_MM

_DISTANCE = re.compile(
    r"(?<!\d)(\d{1,4})(?: ?[.,] ?(\d{1,3}))?[ ._]{0,2}(cm|mm|厘米|毫米)"
    r"(?!/|\^|hg|[23](?! ?[a-z]*[ :=]*\d))",  # not a speed, a pressure, an area or a volume
    re.IGNORECASE,
)
_NOT_A_DISTANCE = re.compile(
    r"vol|[aá]rea|circ|per[ií]m|umfang|fl[aä]che|surf|trace|面积|体积|周长|\b(v|sv|gate)\W*$", re.I
)
_CALIPER_SIGN = re.compile(r"dist|diam|距离|=|^\W*[+×x十*]|^\W*\d\W*[a-z]\W*$|\bd ?\d\W*$", re.IGNORECASE)
_SETTING = re.compile(r"depth|tiefe|prof|深度|foc|fok|\d ?[x×]\s*$", re.IGNORECASE)


class Readout(NamedTuple):
    choices_mm: tuple[float, ...]  # two where its first digit may be the caliper's number, as in "D11.23cm"
    step_mm: float
    certain: bool  # that it is a measurement; the screen's depth looks much the same
    name: Label = Label()


def parse_readouts(text: str, words: Words) -> tuple[list[Readout], str]:
    """Those in a line, and what is left of the line after the last."""
    text = unicodedata.normalize("NFKC", text).replace("çm", "cm")
    text = re.sub(r"[Oo](?=[.,]\d)|(?<=\d[.,])[Oo]|(?<=[.,]\d)[Oo]", "0", text)
    readouts, start = [], 0
    for match in _DISTANCE.finditer(text):
        before, start = text[start : match.start()], match.end()
        whole, decimals, unit = match[1], match[2] or "", 10 if match[3].lower() in ("cm", "厘米") else 1
        if _NOT_A_DISTANCE.search(before):
            continue
        run_on = len(whole) > 1 and (unit == 10 or len(whole) > 2 or before.endswith("D"))
        wholes = [whole, whole[1:]] if run_on and decimals else [whole]
        choices = [round(float(f"{each}.{decimals}0") * unit, 2) for each in wholes]
        step, name = unit / 10 ** len(decimals), parse_name(before, words)
        named = bool(name.subject or name.side)
        certain = (step < 1 or bool(_CALIPER_SIGN.search(before))) and (named or not _SETTING.search(before))
        if plausible := tuple(mm for mm in choices if 0 < mm <= LARGEST_MM):
            readouts.append(Readout(plausible, step, certain, name))
    return readouts, text[start:]
