"""Units of measurement, as a row under a table's header spells them."""

import re

from oddrow.tables.cells import tidy

_PREFIX = "[pnμumcdhkKMGT]?"
_SYMBOLS = "m g s A K N J W V Pa Hz l L Wh Ah VA var Ω ohm mol bar B b bit bps eV Gy Sv S F H T lx lm cd Nm rad t M"
_WORDS = """
    % ‰ ppm ppb pct percent count counts n no pcs unit units each rpm psi atm mmhg db dbm dba deg degc degf c f ph
    ntu celsius fahrenheit kelvin sec secs second seconds min mins minute minutes h hr hrs hour hours d day days
    week weeks month months y yr yrs year years in inch inches ft feet yd mi mile miles mph kph kn knots lb lbs oz
    gal gpm cfm hp cal kcal btu iu u byte bytes packets kib mib gib kb mb gb kwh bpm meter meters metre metres grams
    volts amps watts degrees $ € £ ¥ usd eur gbp chf jpy cad aud inr cny utc ts rn
"""
_ONE = rf"(?:{_PREFIX}(?:{'|'.join(_SYMBOLS.split())})|(?i:{'|'.join(map(re.escape, _WORDS.split()))})|°\s?[CFK]?)"
_POWER = rf"{_ONE}(?:\^?[-−]?[123])?"
_BRACKETED = r"\[[^\d\]][^\]]*\]|\([^\d)$€£¥][^)]*\)"
_DATE_PATTERN = r"(?i:[ymdhs]+(?:[-/.: ][ymdhs]+)+)"
_UNIT = re.compile(rf"(?:1/)?{_POWER}(?:[/·*. ]{_POWER}){{0,3}}|{_BRACKETED}|{_DATE_PATTERN}")


def is_unit(cell: str) -> bool:
    """A known unit, anything in brackets but a number, or the pattern of a date."""
    return _UNIT.fullmatch(tidy(cell)) is not None
