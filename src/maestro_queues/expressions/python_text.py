"""The mark that sets a diagram's Python apart from any other text."""

from typing import Literal

Language = Literal["maestro", "python"]


class PythonText(str):
    """Python source. Only the reader of a Python diagram makes one, so nothing written in a file or sent in a
    request can pass for Python, as it could if the mark were a prefix."""

    __slots__ = ()


def is_expression(text: str) -> bool:
    return isinstance(text, PythonText) or text.startswith("=")
