"""Parse locale-formatted numbers with units: 1,234.5, 1.234,5, −3, 12%, $40 or 75 kg."""

import re
from collections.abc import Iterable

AMBIGUOUS_DECIMAL_MESSAGE = "decimal mark is unclear. Pass decimal='.' or decimal=','."

_DECISIVE_VOTE_MARGIN = 20
_UNIT_SYMBOL = r"[A-Z]{0,2}[$¢-¥฿\u20a0-\u20c0]|%"
# Any other prefix makes the cell an identifier, as in "LOT 7" or "Grade 2".
_CURRENCY = (
    "AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KES|KRW|MXN"
    r"|MYR|NGN|NOK|NZD|PHP|PKR|PLN|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR|Rs\.?|Fr\.|kr\.?"
)
_UNIT_NAME = r"(?:[^\W\d_]|[°‰/])(?:[^\W\d_]|[/·.]|\^?[23]\b){0,14}"


def _compile_pattern(mark: str, grouping: str) -> re.Pattern[str]:
    integer = rf"(?:[1-9]\d{{0,2}}(?:[{grouping} '’\u00a0\u202f]\d{{3}})+|\d+)"
    return re.compile(
        rf"(?P<sign>[-+−]?)(?P<before>{_UNIT_SYMBOL}|{_CURRENCY}|)\s?(?P<inner>[-−]?)"
        rf"(?P<digits>{integer}(?:[{mark}]\d*)?|[{mark}]\d+|(?i:inf(?:inity)?)$)"
        rf"(?P<power>[eE][-+]?\d+)?\s?(?P<after>{_UNIT_SYMBOL}|{_UNIT_NAME}|)"
    )


_PATTERNS = {".": _compile_pattern(".", ","), ",": _compile_pattern(",", ".")}
_GROUPING = {mark: re.compile(rf"[^\d{mark}]") for mark in _PATTERNS}
FLOAT_LITERAL = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_MONEY = rf"(?:{_UNIT_SYMBOL}|{_CURRENCY})"
_ACCOUNTING_NEGATIVE = re.compile(rf"({_MONEY}?)\s?\((.+)\)|(.*\d)-")  # (12.5), $(12.5), 12.5-
_ACCOUNTING_ZERO = re.compile(rf"({_MONEY})\s?[-–]|[-–]\s?({_MONEY})")
_RANGE = re.compile(
    r"(?:[<>]=?|[≤≥]|(?:over|under|more than|less than) ) ?\d+"
    r"|\d+ ?(?:\+|(?:or|and) (?:more|over|above|older|less|fewer)|(?:[-–]|to) ?\d+)",
    re.IGNORECASE,
)


def parse_number(text: str, decimal: str) -> tuple[float, str] | None:
    """Return the value and unit of ``text`` under the ``decimal`` mark, or None if not numeric."""
    if len(text) > 400:
        return None
    if decimal == "." and FLOAT_LITERAL.fullmatch(text):
        return float(text), ""
    if text.endswith((")", "-")) and (negative := _ACCOUNTING_NEGATIVE.fullmatch(text)):
        text = "-" + "".join(negative.groups(""))
    if not (match := _PATTERNS[decimal].fullmatch(text)):
        zero = _ACCOUNTING_ZERO.fullmatch(text)
        return (0.0, zero[1] or zero[2]) if zero else None
    digits, unit = match["digits"], match["before"] + match["after"]
    is_code = digits[0] == "0" and digits[1:2].isdigit() and is_alphabetic_unit(unit)
    if is_code or (match["sign"] and match["inner"]):
        return None
    if digits[0].isalpha():
        value = float("inf")
    else:
        digits = _GROUPING[decimal].sub("", digits).replace(",", ".")
        value = float(digits + (match["power"] or ""))
    return -value if match["sign"] + match["inner"] in ("-", "−") else value, unit


def is_alphabetic_unit(unit: str) -> bool:
    """Return whether ``unit`` is alphabetic, and so may be part of an identifier such as 2B."""
    return bool(unit) and not re.fullmatch(_MONEY, unit)


def normalize_unit(unit: str) -> str:
    """Fold case and plurals, so that kg equals KG and year equals years."""
    folded = unit.casefold().rstrip(".")
    return folded.removesuffix("s") if len(folded) > 2 else folded


def is_range(text: str) -> bool:
    """Return whether ``text`` denotes a range of integers, such as 3+, <5 or 1-2."""
    return bool(_RANGE.fullmatch(text))


def infer_decimal_mark(texts: Iterable[str]) -> str | None:
    """Infer the decimal mark by majority vote. Return None on a tie, as for 12 or 1,234."""
    votes = 0
    for text in texts:
        if "," in text or "." in text:
            votes += (parse_number(text, ".") is not None) - (parse_number(text, ",") is not None)
            if abs(votes) >= _DECISIVE_VOTE_MARGIN:
                break
    return None if votes == 0 else "." if votes > 0 else ","


def is_ambiguous(text: str) -> bool:
    """Return whether ``text`` parses to different values under the two decimal marks."""
    point, comma = parse_number(text, "."), parse_number(text, ",")
    return point is not None and comma is not None and point != comma
