"""Whether an error shows that no connection was made. A login that fails so has sent no password."""

import errno
import re
import socket

UNREACHABLE = "Unreachable"
"""The code of such an error. A resource may also give it itself."""

_NO_ROUTE = (errno.EHOSTUNREACH, errno.ENETUNREACH)
# The name in httpx and in requests.
_TIMED_OUT = "ConnectTimeout"
# Playwright and Selenium pass on the browser's words.
_IN_A_BROWSER = re.compile(
    r"net::ERR_(CONNECTION_REFUSED|CONNECTION_TIMED_OUT|NAME_NOT_RESOLVED|ADDRESS_UNREACHABLE|INTERNET_DISCONNECTED)"
    r"|NS_ERROR_(CONNECTION_REFUSED|UNKNOWN_HOST)"
)
_DEEPEST = 10


def is_unreachable(error: BaseException) -> bool:
    """It follows what a library has wrapped, but not an error that was merely being handled when this one came."""
    for _ in range(_DEEPEST):
        if isinstance(error, (ConnectionRefusedError, socket.gaierror)) or type(error).__name__ == _TIMED_OUT:
            return True
        if isinstance(error, OSError) and error.errno in _NO_ROUTE:
            return True
        if any(isinstance(each, str) and _IN_A_BROWSER.search(each) for each in (*error.args, vars(error).get("msg"))):
            return True
        wrapped = error.__cause__ or next((each for each in error.args if isinstance(each, BaseException)), None)
        if wrapped is None:
            break
        error = wrapped
    return False
