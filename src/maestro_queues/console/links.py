"""The console's own addresses."""

import re
from collections.abc import Iterable
from urllib.parse import quote, urlencode


def address(path: str, pairs: Iterable[tuple[str, object]] = (), /, **query: object) -> str:
    """Empty values are left out."""
    written = urlencode([(key, value) for key, value in (*pairs, *query.items()) if value not in (None, "")], True)
    return f"{path}?{written}" if written else path


def queue_address(name: str, tab: str = "", pairs: Iterable[tuple[str, object]] = (), /, **query: object) -> str:
    return address(f"/queues/{quote(name, safe='')}{'/' * bool(tab)}{tab}", pairs, **query)


def local(target: str) -> str:
    """An address that a request names to go to next, if it is one of this server's."""
    return target if re.fullmatch(r"/(?![/\\])[!-~]*", target) else "/"
