"""Cuts JavaScript into lexemes, so that code can be told from strings, comments and regular expressions.

QuickJS checks the syntax, and gives no tree. The text here may be invalid, and is cut up all the same.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

LexemeKind = Literal["name", "number", "string", "template", "regex", "mark"]

NAME = r"(?:[^\W\d]|\$)[\w$]*"

_LEXEME = re.compile(
    rf"""(?P<blank>\s+|//[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<name>{NAME})
    |(?P<number>\.?[0-9][\w.]*)
    |(?P<string>"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?)
    |(?P<mark>\.\.\.|\?\.(?![0-9])|=>|[=!]==?|\+\+|--|(?:\?\?|\|\||&&|\*\*|<<|>>>?|[-+*/%&|^<>])=?|.)""",
    re.VERBOSE | re.DOTALL,
)
_TEMPLATE = re.compile(r".(?:[^`\\$]|\\.|\$(?!\{))*(?:`|\$\{)?", re.DOTALL)
_REGEX = re.compile(r"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*\]?)*/?\w*")
_BEFORE_A_VALUE = frozenset({"return", "typeof", "case", "in", "of", "void", "throw", "else", "do", "await", "yield"})


class Lexeme(NamedTuple):
    kind: LexemeKind
    """A template with values in it comes as several: `` `a${ ``, then the code, then `` }b` ``."""
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def opens(self) -> bool:
        return self.text.endswith("${") if self.kind == "template" else self.text in ("(", "[", "{")

    @property
    def closes(self) -> bool:
        return self.text.startswith("}") if self.kind == "template" else self.text in (")", "]", "}")

    @property
    def ends_a_value(self) -> bool:
        if self.kind == "mark":
            return self.text in (")", "]", "++", "--")
        return not self.opens and self.text not in _BEFORE_A_VALUE


def lexemes(source: str) -> Iterator[Lexeme]:
    braces: list[LexemeKind] = []
    at, after_value = 0, False
    while at < len(source):
        kind: str | None
        if source[at] == "`" or (source[at] == "}" and braces[-1:] == ["template"]):
            kind, pattern = "template", _TEMPLATE
        elif source[at] == "/" and not after_value and not source.startswith(("//", "/*"), at):
            kind, pattern = "regex", _REGEX
        else:
            kind, pattern = None, _LEXEME
        found = pattern.match(source, at)
        assert found is not None
        at = found.end()
        if found.lastgroup != "blank":
            lexeme = Lexeme(cast(LexemeKind, kind or found.lastgroup), found[0], found.start())
            if lexeme.closes and lexeme.text.startswith("}"):
                del braces[-1:]
            if lexeme.opens and lexeme.text.endswith("{"):
                braces.append(lexeme.kind)
            after_value = lexeme.ends_a_value
            yield lexeme
