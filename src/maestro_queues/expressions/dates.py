"""C#'s custom date formats, in the invariant culture, for dates that JSON holds as ISO 8601 text."""

import re
from datetime import datetime

from maestro_queues.expressions.errors import EvaluationError

_PART = re.compile(r"""'[^']*'|"[^"]*"|\\.|([dfFghHKmMstyz])\1*|.""", re.DOTALL)
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def formatted_date(text: str, style: str) -> str:
    try:
        moment = datetime.fromisoformat(text if text[4:5] == "-" else "")
    except ValueError:
        raise EvaluationError(
            "a format needs a number or an ISO date. Convert text with Convert.ToDecimal(...)."
        ) from None
    numbers = {"d": moment.day, "M": moment.month, "y": moment.year % 100, "H": moment.hour, "m": moment.minute}
    numbers |= {"h": moment.hour % 12 or 12, "s": moment.second}
    month, day = _MONTHS[moment.month - 1], _DAYS[moment.weekday()]
    fields = {letter * width: f"{value:0{width}d}" for letter, value in numbers.items() for width in (1, 2)}
    fields |= {"yyyy": f"{moment.year:04d}", "MMM": month[:3], "MMMM": month, "ddd": day[:3], "dddd": day}
    fields |= {"fff": f"{moment.microsecond // 1000:03d}", "tt": "AM" if moment.hour < 12 else "PM"}

    def fill(part: re.Match[str]) -> str:
        # One letter alone is a standard format, which depends on the culture.
        if len(style) == 1 or part[0] == "%" or (part[1] and part[0] not in fields):
            raise EvaluationError("the date format is not known. Use parts such as yyyy, MM, dd, HH, mm and ss.")
        if part[1]:
            return fields[part[0]]
        return part[0][1:-1] if part[0][0] in "'\"" else part[0][-1]

    return _PART.sub(fill, style)
