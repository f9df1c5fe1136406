"""Numbers as people write them: 1.520,75, 1,520.75, R$ 10,00, (12.50)."""

import re
import unicodedata
from decimal import Context, Decimal

from maestro_queues.intake.problems import BadValue

# Only codes that are money: "10 KGS" or "3 MIL" must not pass for a plain 10 or 3.
_CODES = (
    "AED AOA ARS AUD BDT BGN BHD BOB BRL CAD CHF CLP CNY COP CRC CVE CZK DKK DOP DZD EGP EUR GBP GHS GTQ HKD HNL HUF "
    "IDR ILS INR ISK JOD JPY KES KRW KWD KZT LKR MAD MXN MYR MZN NGN NIO NOK NZD OMR PAB PEN PHP PKR PLN PYG QAR RMB "
    "RON RSD RUB SAR SEK SGD THB TND TRY TWD TZS UAH UGX USD UYU VES VND XAF XOF ZAR"
)
_MONEY = (
    rf"[A-Z]{{0,2}}\$|[£¥฿\u20a0-\u20bf]|{_CODES.replace(' ', '|')}|(?:[Kk]r|S?Fr|Rs|Bs|S/)\.?|zł|Kč|Ft|lei|Kz|R[Mp]"
)
_AMOUNT = re.compile(
    rf"(?P<lead>[-+(]?) ?(?P<before>{_MONEY})? ?(?P<inner>[-+(]?) ?(?P<digits>[0-9.,]*[0-9](?:[0-9.,' ]*[0-9])?)"
    rf"(?P<exponent>[eE][-+]?[0-9]{{1,3}})? ?(?P<after>{_MONEY}|%)? ?(?P<tail>[-)]?)"
)
# The accounting format shows zero as "-", "R$ -" or "- €", and Germans write whole amounts as "1.520,-".
_DASH_FOR_ZERO = re.compile(rf"(?P<money>^(?:{_MONEY})(?= *-$)|^(?=-(?: *(?:{_MONEY}))?$)|(?<=[0-9]),) *--? *")
_NEGATIVE_BY_SIGNS = {"": False, "+": False, "-": True, "()": True}
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<group>[{other}' ])[0-9]{{3}}(?:(?P=group)[0-9]{{3}})*"
        rf"{indian})(?:[{mark}](?P<fraction>[0-9]+))?"
    )
    # India groups digits as 12,34,567.
    for mark, other, indian in ((".", ",", "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"), (",", ".", ""))
}
# Most amounts have cents, which leave no doubt and need none of the work above.
_USUAL = re.compile(
    r"-?(?:(?:[0-9]{1,15}|[1-9][0-9]{0,2}(?:\.[0-9]{3}){1,4})(?P<comma>,)"
    r"|(?:[0-9]{1,15}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,4})\.)[0-9]{1,2}"
)
_LOOKALIKES = str.maketrans("−－–—’．，", "----'.,")
_LONGEST = 100
_EXACT = Context(prec=_LONGEST)


def number_readings(text: str) -> dict[str, Decimal]:
    """What the text is worth under each decimal mark that can read it."""
    if usual := _USUAL.fullmatch(text):
        mark, other = (",", ".") if usual["comma"] else (".", ",")
        return {mark: Decimal(text.replace(other, "").replace(mark, "."))}
    if len(text) > _LONGEST:
        return {}
    if not text.isascii():
        # Not NFKC, which would turn 10² into 102.
        text = "".join(" " if c.isspace() else str(unicodedata.decimal(c, c)) for c in text)
        text = text.translate(_LOOKALIKES)
    if "  " in text:
        text = " ".join(text.split())
    if "-" in text:
        text = _DASH_FOR_ZERO.sub(r"\g<money>0", text)
    amount = _AMOUNT.fullmatch(text)
    if amount is None:
        return {}
    negative = _NEGATIVE_BY_SIGNS.get(amount["lead"] + amount["inner"] + amount["tail"])
    if negative is None or (amount["before"] and amount["after"] == "%"):
        return {}
    readings = {}
    for mark, pattern in _DIGITS.items():
        if (digits := pattern.fullmatch(amount["digits"])) and not (amount["exponent"] and digits["group"]):
            whole = digits["whole"].replace(digits["group"] or ",", "")
            sign = "-" if negative else ""
            readings[mark] = Decimal(f"{sign}0{whole}.{digits['fraction'] or ''}{amount['exponent'] or ''}")
            if amount["after"] == "%":
                readings[mark] = readings[mark].scaleb(-2, _EXACT)
    return readings


def currency_of(text: str) -> str | None:
    amount = None if text[0].isdigit() and text[-1].isdigit() else _AMOUNT.fullmatch(text[:_LONGEST])
    return amount and (amount["before"] or (amount["after"] or "").strip("%") or None)


def json_number(value: Decimal) -> int | float:
    """The JSON number that prints as exactly this value."""
    if value.adjusted() < _LONGEST and value == value.to_integral_value():
        return int(value)
    number = float(value)
    if Decimal(repr(number)) != value:
        raise BadValue("has more digits than a JSON number keeps. Round it, or make the field a string")
    return number


def sheet_number(value: float) -> Decimal:
    """A spreadsheet's number as the spreadsheet shows it: 15 digits, so 0.1 + 0.2 is 0.3."""
    if not abs(value) < 1e15:
        raise BadValue("is longer than the 15 digits a spreadsheet keeps. Format the column as text and enter it again")
    return Decimal(f"{value:.15g}")
