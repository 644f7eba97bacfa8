"""Amounts as people write them, with a currency, a unit, a scale or a bound; and back into words."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

DURATION = "duration"  # the unit of a column whose cells are lengths of time, read as seconds

_CURRENCY = r"(?:US|[CAR]|AU|NZ|HK)?\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|SEK|NOK|DKK|PLN|BRL"
_IS_CURRENCY = re.compile(_CURRENCY)
_BOUND = re.compile(r"^(?:[<>]=?|[≤≥~≈]) ?|(?<=\d)\+$")
_WRITTEN = re.compile(
    rf"([+-]?) ?({_CURRENCY})? ?([+-]?[\d.][\d.,' ’]*?) ?((?!{_CURRENCY})[^\W\d_]{{1,8}}?(?:/\w{{1,3}})?|°\w?|%)??"
    rf" ?({_CURRENCY})?"
)
_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6, "mn": 1e6, "Mio": 1e6, "million": 1e6, "B": 1e9, "bn": 1e9, "billion": 1e9}
_MONEY_SCALES = _SCALES | {"m": 1e6, "MM": 1e6, "b": 1e9, "T": 1e12}  # without a currency these are units
_SECONDS = {
    name: seconds
    for names, seconds in {
        "ns": 1e-9,
        "us μs": 1e-6,
        "ms msec": 1e-3,
        "s sec secs second seconds": 1.0,
        "m min mins minute minutes": 60.0,
        "h hr hrs hour hours": 3600.0,
        "d day days": 86_400.0,
        "w wk week weeks": 604_800.0,
    }.items()
    for name in names.split()
}
_BYTES = {"B": 1.0, "bytes": 1.0, "kB": 1e3} | {
    f"{prefix}{infix}B": float(base**power)
    for power, prefix in enumerate("KMGT", 1)
    for infix, base in (("", 1000), ("i", 1024))
}
_FAMILIES = (_BYTES, {"mg": 1e-3, "g": 1.0, "kg": 1e3}, {"mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3})
_TERM = re.compile(r"(\d+(?:\.\d+)?) ?([^\W\d_]+),? ?")
_DURATION = re.compile(rf"(?P<terms>(?:{_TERM.pattern}){{0,8}})(?P<clock>\+?\d+(?::\d\d){{1,2}}(?:\.\d+)?)?", re.ASCII)
_ISO_DURATION = re.compile(r"P(?=.)(\d+[WD])?(?:T((?:[\d.]+[HMS])+))?")
_LONGEST = 60  # characters; no amount has more


class Written(NamedTuple):
    digits: str  # with their sign and marks
    currency: str = ""
    suffix: str = ""

    @property
    def unit(self) -> str:
        """A scale after a currency, and 'k' anywhere, is part of the number."""
        is_scale = self.suffix == "k" or (self.currency and self.suffix in _MONEY_SCALES)
        return self.currency + ("" if is_scale else self.suffix)

    def factor(self, unit: str) -> float | None:
        """What turns the digits into a column's `unit`; None if nothing does."""
        if self.currency + self.suffix in ("", unit):
            return 1.0
        if self.currency in ("", unit) and (not unit or is_currency(unit)):
            return (_MONEY_SCALES if unit else _SCALES).get(self.suffix)
        family = next((family for family in _FAMILIES if unit in family and self.suffix in family), None)
        return family[self.suffix] / family[unit] if family and not self.currency else None


def is_currency(unit: str) -> bool:
    return _IS_CURRENCY.fullmatch(unit) is not None


def signed(text: str) -> str:
    """Accountants' brackets and a final minus as a leading one."""
    if text[:1] == "(" and text[-1] == ")":
        return "-" + text[1:-1]
    return "-" + text[:-1] if text[-1:] == "-" else text


def taken_apart(text: str) -> Written:
    """'($1.2M)' as '-1.2', '$' and 'M'. A bound such as '<3' stands for its number. Other text stays whole."""
    text = _BOUND.sub("", re.sub(rf"^({_CURRENCY}) ?\(", r"(\1", text)) if len(text) <= _LONGEST else ""
    parts = _WRITTEN.fullmatch(text := signed(text))
    return Written(parts[1] + parts[3], parts[2] or parts[5] or "", parts[4] or "") if parts else Written(text)


def duration_in(text: str, unit: str) -> float | None:
    """'1h 30m', '2 days 03:00:00' or 'PT90M' in a column's `unit`; None unless both are lengths of time."""
    per_unit = 1.0 if unit == DURATION else None if unit == "m" else _SECONDS.get(unit)  # 'm' alone is metres
    if per_unit is None or len(text) > _LONGEST:
        return None
    sign, text = (-1, text[1:]) if text[:1] == "-" else (1, text)
    if iso := _ISO_DURATION.fullmatch(text):
        text = "".join(iso.groups(""))
    if not (text and (parts := _DURATION.fullmatch(text.lower().replace("μ", "u")))):
        return None
    terms = _TERM.findall(parts["terms"])
    if any(name not in _SECONDS for _, name in terms):
        return None
    seconds = sum(float(count) * _SECONDS[name] for count, name in terms)
    clock = sum(float(part) * 60**place for place, part in enumerate(reversed((parts["clock"] or "0").split(":"))))
    # In '-1 days +23:00:00', as pandas writes it, the minus is the days' alone.
    return (sign * seconds + (clock if "+" in text else sign * clock)) / per_unit


@lru_cache(maxsize=4096)  # the ends of a usual range come up in reason after reason
def amount(value: float, digits: int = 3) -> str:
    """5100000 as 5.1M, 2400 as 2,400, and 0.012345 as 0.0123."""
    size = abs(value)
    if 1e6 <= size < 1e15 and digits < 6:
        power = int(math.log10(size)) // 3
        return f"{value / 1000**power:.{digits}g}{'MBT'[power - 2]}"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= size < 1e15 else f"{value + 0.0:,.{digits}g}"


def length_of_time(seconds: float, digits: int = 3) -> str:
    """In the largest unit of which there are at least two."""
    for name, size in (("years", 365.25 * 86_400), ("days", 86_400), ("h", 3600), ("min", 60)):
        if abs(seconds) >= 2 * size:
            return f"{amount(seconds / size, digits)} {name}"
    return f"{amount(seconds, digits)} s"
