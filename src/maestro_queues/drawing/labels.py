"""Text, wrapped. SVG does not wrap by itself, so widths are estimated for the Arial-like font of the stylesheet."""

import unicodedata

from markupsafe import Markup

from maestro_queues.diagram.layout import Bounds
from maestro_queues.drawing.markup import tag

LINE_HEIGHT = 14
_SIZE = 12
_EMS = {
    **dict.fromkeys("ijl'|", 0.23),
    **dict.fromkeys(" .,:;!ftI/\\[]", 0.28),
    **dict.fromkeys('r()-"{}', 0.34),
    **dict.fromkeys("cksvxyzJ", 0.5),
    **dict.fromkeys("mMw", 0.8),
    **dict.fromkeys("W@%…", 1.0),
}


def width_of(text: str) -> float:
    return _SIZE * sum(map(_ems, text))


def _ems(character: str) -> float:
    if character in _EMS:
        return _EMS[character]
    if unicodedata.combining(character):
        return 0
    if unicodedata.east_asian_width(character) in "WF":
        return 1
    return 0.7 if character.isupper() else 0.56


def wrap(text: str, width: float, most: int) -> list[str]:
    """At most `most` lines. The last ends in an ellipsis if there was more."""
    lines: list[str] = []
    for paragraph in text[:2000].strip().splitlines():
        line = ""
        for word in paragraph.split():
            if line and width_of(f"{line} {word}") <= width:
                line += f" {word}"
                continue
            lines += [line] if line else []
            *full, line = _pieces(word, width)
            lines += full
        lines.append(line)
    most = max(most, 1)
    if len(lines) > most:
        lines[most - 1 :] = [_pieces(lines[most - 1], width - width_of("…"))[0].rstrip() + "…"]
    return lines


def _pieces(word: str, width: float) -> list[str]:
    """A word too long for one line, broken after a separator where it has one."""
    pieces, piece = [], ""
    for character in word:
        if piece and width_of(piece + character) > width:
            cut = max(map(piece.rfind, "_-./")) + 1 or len(piece)
            pieces.append(piece[:cut])
            piece = piece[cut:]
        piece += character
    return [*pieces, piece]


def block(lines: list[str], x: float, top: float, anchor: str = "middle", kind: str = "label") -> Markup:
    spans = [tag("tspan", line, x=x, y=top + LINE_HEIGHT * index + 11) for index, line in enumerate(lines)]
    return tag("text", *spans, class_=kind, text_anchor=anchor) if lines else Markup()


def extent(lines: list[str], middle: float, top: float) -> Bounds:
    width = max(map(width_of, lines), default=0)
    return Bounds(x=middle - width / 2, y=top, width=width, height=LINE_HEIGHT * len(lines))
