"""Reads FEEL. A name may hold spaces and signs, so the names in scope decide where one ends, and there is no lexer."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from maestro_queues.errors import did_you_mean
from maestro_queues.expressions.errors import EvaluationError, ExpressionSyntaxError, excerpt
from maestro_queues.expressions.feel.functions import FUNCTIONS, Function
from maestro_queues.expressions.feel.values import read_any, read_duration, read_moment, read_time

INPUT = "?"

_KEYWORD = r"(?:and|or|in|between|then|else|return|satisfies|instance)\b"
_WORDS = re.compile(rf"(?!{_KEYWORD})[^\W\d]\w*(?:\s+(?!{_KEYWORD})\w+)*|\?|`[^`]+`")
_BLANK = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*", re.DOTALL)
_NUMBER = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?"
_TEXT = r'"(?:[^"\\]|\\.)*"'
_COMPARISON = r"<=|>=|!=|<|>|=(?!=)"
_CONSTANTS = {"true": True, "false": False, "null": None}
_OPERATORS = (r"[-+]", r"\*(?!\*)|/", r"\*\*")
_CURES = {
    "==": "Compare with a single =.",
    "&&": "Write 'and'.",
    "||": "Write 'or'.",
    "${": "That is JUEL. Write the expression without ${ }.",
    "instance": "'instance of' is not supported.",
    "[": "Filters are not supported. Use an index such as [1], or 'some', 'every' or 'for'.",
    ":": "Named arguments are not supported. Give them in order.",
    **dict.fromkeys("'“”„‘", 'Put text in straight double quotes: "like this".'),
}


class Term(NamedTuple):
    kind: str
    value: Any = None
    parts: "tuple[Term, ...]" = ()


class Feel(NamedTuple):
    text: str
    term: Term
    names: frozenset[str]
    """Those that it reads from outside."""


class Vocabulary:
    """The names and functions that one decision knows."""

    def __init__(self, names: Collection[str] = (), functions: Mapping[str, Function] | None = None) -> None:
        self.functions = {**FUNCTIONS, **(functions or {})}
        # Any other name is read whole without being known.
        self.names = {" ".join(each.split()): each for each in (*names, *self.functions) if each.strip()}
        unusual = sorted((each for each in self.names if not _WORDS.fullmatch(each)), key=len, reverse=True)
        spelt = (r"\s+".join(map(re.escape, each.split())) for each in unusual)
        self.unusual = re.compile(rf"(?:{'|'.join(spelt)})(?!\w)")


def parse_expression(text: str, vocabulary: Vocabulary) -> Feel:
    """Raises ExpressionSyntaxError, also for FEEL that we do not run."""
    parser = _Parser(text, vocabulary)
    return parser.whole(parser.expression)


def parse_tests(text: str, vocabulary: Vocabulary) -> Feel:
    """An input entry of a table. Raises ExpressionSyntaxError."""
    if text.strip() in ("", "-"):
        return Feel(text, Term("anything"), frozenset())
    if '"' not in text and re.search(r"[<>]=?\s*[0-9.]+,[0-9]|,0[0-9]", text):
        raise ExpressionSyntaxError("A comma separates tests. Write numbers as 1500.50, and a space between tests.")
    parser = _Parser(text, vocabulary)
    return parser.whole(parser.entry)


class _Parser:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text, self.vocabulary, self.at = text, vocabulary, 0
        self.reads: list[str] = []
        self._skip()

    def whole(self, read: Callable[[], Term]) -> Feel:
        try:
            term = read()
        except RecursionError:
            raise ExpressionSyntaxError("It is nested too deeply.") from None
        if self.at < len(self.text):
            raise self._unexpected()
        return Feel(self.text, term, frozenset(self.reads))

    def entry(self) -> Term:
        if self._take(r"not\s*\("):
            tests = self._tests()
            self._expect(r"\)")
            if self.at == len(self.text):
                return Term("none of", None, tests)
            # It was the function, at the start of a longer expression.
            self.at = 0
            self._skip()
        return Term("one of", None, self._tests())

    def _tests(self) -> tuple[Term, ...]:
        tests = [self._test(self.expression)]
        while self._take(","):
            tests.append(self._test(self.expression))
        return tuple(tests)

    def _test(self, read: Callable[[], Term]) -> Term:
        if operator := self._take(_COMPARISON):
            return Term("is", operator, (self._arithmetic(),))
        before = len(self.reads)
        term = read()
        return Term("holds" if INPUT in self.reads[before:] else "matches", None, (term,))

    def expression(self) -> Term:
        if self._take(r"if\b"):
            condition = self.expression()
            self._expect(r"then\b")
            chosen = self.expression()
            self._expect(r"else\b")
            return Term("if", None, (condition, chosen, self.expression()))
        if kind := self._take(r"(?:for|some|every)\b(?=\s+[^\W\d][\w ]*\sin\b)"):
            name = self._name()
            self._expect(r"in\b")
            values = self.expression()
            self._expect(r"return\b" if kind == "for" else r"satisfies\b")
            return Term(kind, name, (values, self._knowing([name])))
        return self._chain("or", lambda: self._chain("and", self._comparison))

    def _knowing(self, names: Collection[str]) -> Term:
        before = len(self.reads)
        term = self.expression()
        self.reads[before:] = [each for each in self.reads[before:] if each not in names]
        return term

    def _chain(self, word: str, read: Callable[[], Term]) -> Term:
        parts = [read()]
        while self._take(rf"{word}\b"):
            parts.append(read())
        return parts[0] if len(parts) == 1 else Term(word, None, tuple(parts))

    def _comparison(self) -> Term:
        left = self._arithmetic()
        if operator := self._take(_COMPARISON):
            return Term("compare", operator, (left, self._arithmetic()))
        if self._take(r"between\b"):
            low = self._arithmetic()
            self._expect(r"and\b")
            between = Term("range", (True, True), (low, self._arithmetic()))
            return Term("in", None, (left, Term("matches", None, (between,))))
        if not self._take(r"in\b"):
            return left
        start = self.at
        if self._take(r"\("):
            tests = self._tests()
            if self._take(r"\)"):
                return Term("in", None, (left, *tests))
            self.at = start
        return Term("in", None, (left, self._test(self._arithmetic)))

    def _arithmetic(self, level: int = 0) -> Term:
        if level == len(_OPERATORS):
            return self._negation()
        term = self._arithmetic(level + 1)
        while operator := self._take(_OPERATORS[level]):
            term = Term("calculate", operator, (term, self._arithmetic(level + 1)))
        return term

    def _negation(self) -> Term:
        if self._take("-"):
            term = self._negation()
            if isinstance(term.value, Decimal):
                return Term("constant", term.value.copy_negate())
            return Term("calculate", "*", (term, Term("constant", Decimal(-1))))
        term = self._primary()
        while True:
            if self._take(r"\.(?!\.)"):
                term = Term("member", self._name(), (term,))
            elif index := self._take(r"\[\s*-?[0-9]{1,9}\s*\]"):
                term = Term("index", int(index[1:-1]), (term,))
            else:
                return term

    def _primary(self) -> Term:
        if number := self._take(_NUMBER):
            return Term("constant", Decimal(number))
        if text := self._take(_TEXT):
            return Term("constant", _unescaped(text))
        if text := self._take(f"@{_TEXT}"):
            if isinstance(value := read_any(text[2:-1], read_moment, read_time, read_duration), str):
                raise ExpressionSyntaxError(f"{excerpt(text)} is not a date, a time or a duration in ISO 8601.")
            return Term("constant", value)
        if self._take(r"\{"):
            return self._context()
        if self._take(r"\[\s*\]"):
            return Term("list")
        if opening := self._take(r"[(\[\]]"):
            return self._bracketed(opening)
        name = self._name()
        if name in _CONSTANTS:
            return Term("constant", _CONSTANTS[name])
        if self._take(r"\("):
            return self._call(name)
        self.reads.append(name)
        return Term("name", name)

    def _bracketed(self, opening: str) -> Term:
        first = self.expression()
        if self._take(r"\.\.") or (opening == "]" and self._expect(r"\.\.")):
            ends = (first, self._arithmetic())
            return Term("range", (opening == "[", self._expect(r"[)\[\]]") == "]"), ends)
        if opening == "(":
            self._expect(r"\)")
            return first
        return Term("list", None, (first, *self._rest(r"\]")))

    def _rest(self, closing: str) -> list[Term]:
        terms = []
        while self._take(","):
            terms.append(self.expression())
        self._expect(closing)
        return terms

    def _context(self) -> Term:
        entries: dict[str, Term] = {}
        while not self._take(r"\}"):
            if entries:
                self._expect(",")
            key = _unescaped(text) if (text := self._take(_TEXT)) else self._name()
            self._expect(":")
            entries[key] = self._knowing(entries)
        return Term("context", tuple(entries), tuple(entries.values()))

    def _call(self, name: str) -> Term:
        functions = self.vocabulary.functions
        if name not in functions:
            raise ExpressionSyntaxError(
                f"The function '{excerpt(name)}' is not supported.{did_you_mean(name, functions)}"
            )
        function = functions[name]
        arguments = () if self._take(r"\)") else (self.expression(), *self._rest(r"\)"))
        if function.counts is not None and len(arguments) not in function.counts:
            counts = " or ".join(map(str, function.counts))
            raise ExpressionSyntaxError(f"'{name}' takes {counts} arguments here, and is given {len(arguments)}.")
        if function is FUNCTIONS.get(name) and arguments and all(each.kind == "constant" for each in arguments):
            # So a date that does not exist is refused now, and the validator can compare those that do.
            try:
                return Term("constant", function.run(*(each.value for each in arguments)))
            except (EvaluationError, ValueError, ArithmeticError) as error:
                raise ExpressionSyntaxError(f"'{name}' fails: {error}") from error
        return Term("call", function, arguments)

    def _name(self) -> str:
        found = (each.match(self.text, self.at) for each in (_WORDS, self.vocabulary.unusual))
        if not (written := max((each[0] for each in found if each), key=len, default="")):
            raise self._unexpected()
        self.at += len(written)
        self._skip()
        name = " ".join(written.strip("`").split())
        return self.vocabulary.names.get(name, name)

    def _take(self, pattern: str) -> str | None:
        if (found := re.compile(pattern).match(self.text, self.at)) is None:
            return None
        self.at = found.end()
        self._skip()
        return found[0]

    def _expect(self, pattern: str) -> str:
        if (found := self._take(pattern)) is None:
            raise self._unexpected()
        return found

    def _skip(self) -> None:
        if blank := _BLANK.match(self.text, self.at):
            self.at = blank.end()

    def _unexpected(self) -> ExpressionSyntaxError:
        if not (rest := self.text[self.at :]):
            return ExpressionSyntaxError("It ends too soon.")
        cure = next((cure for start, cure in _CURES.items() if rest.startswith(start)), "")
        return ExpressionSyntaxError(f"It cannot be read from '{excerpt(rest, 30)}' on. {cure}".rstrip())


def _unescaped(literal: str) -> str:
    # FEEL's escapes are JSON's and \'. Any other backslash stands for itself.
    as_json = re.sub(r"\\(u[0-9a-fA-F]{4}|.)", _escape, literal)
    return str(json.loads(as_json, strict=False))


def _escape(found: re.Match[str]) -> str:
    return "'" if found[1] == "'" else found[0] if len(found[1]) > 1 or found[1] in '"\\nrt' else f"\\{found[0]}"
