"""How an expression puts a text together: which parts it joins, and between which it chooses.

A plain expression's outline is read off its tree. JavaScript has none, so it is cut at its outermost `?:`, `+` and
`${...}`. In both, whatever is written in any other way stays one whole value.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from maestro_queues.expressions.errors import ExpressionSyntaxError
from maestro_queues.expressions.expression import Expression, compile_tree, compile_value
from maestro_queues.expressions.functions import FORMAT_SLOT, format_pieces, is_slot
from maestro_queues.expressions.lexer import Lexeme, lexemes
from maestro_queues.expressions.tree import Binary, Conditional, Constant, Function, Path, Tree, Unary, walk

_TIGHTER_THAN_PLUS = frozenset({"+", "-", "*", "/", "%", "**", "!", ".", "?."})


class Whole(NamedTuple):
    expression: Expression
    is_text: bool = False
    """It is written out, and reads nothing."""
    is_encoded: bool = False
    """It is a call of `encodeURIComponent`."""


class Joined(NamedTuple):
    parts: tuple["Outline", ...]


class Either(NamedTuple):
    test: Expression
    """Gives true or false."""
    then: "Outline"
    otherwise: "Outline"


Outline: TypeAlias = Whole | Joined | Either


def outline_of(expression: Expression) -> Outline:
    if not expression.is_javascript and expression.tree is not None:
        return _of_tree(expression.text, expression.tree, first=True)
    source = expression.text[1:].strip().removeprefix("js:").strip().rstrip(";")
    try:
        return _of_script(list(lexemes(source)), source, first=True)
    except (ExpressionSyntaxError, RecursionError):
        return Whole(expression)


def _of_tree(text: str, tree: Tree, *, first: bool) -> Outline:
    """Further on than the `first` part, a `+` with no text near it may be a sum."""

    def joined(*parts: Tree) -> Joined:
        return Joined(tuple(_of_tree(text, part, first=first and not at) for at, part in enumerate(parts)))

    def choice(test: Tree, then: Tree, otherwise: Tree) -> Either:
        holds = compile_tree(text, Unary("!", Unary("!", test)))
        return Either(holds, _of_tree(text, then, first=first), _of_tree(text, otherwise, first=first))

    match tree:
        case Binary("+", left, right) if first or any(map(_is_text, walk(tree))):
            return joined(left, right)
        case Binary("??", left, right):
            return choice(Binary("!=", left, Constant(None)), left, right)
        case Conditional(test, then, otherwise):
            return choice(test, then, otherwise)
        case Function("string.Concat" | "String.Concat", parts) if len(parts) > 1:
            return joined(*parts)
        case Function("string.Format" | "String.Format", (Constant(str(layout)), *values)):
            if len(pieces := format_pieces(layout)) > 1:
                return joined(*(_formatted(piece, values) for piece in pieces))
    return Whole(compile_tree(text, tree), is_text=isinstance(tree, Constant))


def _is_text(tree: Tree) -> bool:
    if isinstance(tree, Constant):
        return isinstance(tree.value, str)
    return isinstance(tree, Path) and tree.parts[0] == "bindings"


def _formatted(piece: str, values: list[Tree]) -> Tree:
    if not is_slot(piece):
        return Constant(piece[0] if piece in ("{{", "}}") else piece)
    slot = FORMAT_SLOT.fullmatch(piece)
    if slot is None or slot["style"] or slot["width"] or int(slot[1]) >= len(values):
        return Function("string.Format", (Constant(piece), *values))
    return values[int(slot[1])]


def _of_script(code: list[Lexeme], source: str, *, first: bool) -> Outline:
    def part(start: int, end: int, *, first: bool) -> Outline:
        return _of_script(code[start:end], source, first=first)

    if not code:
        raise ExpressionSyntaxError("a value is missing.")
    outer = list(_outermost(code))
    marks = {at: code[at].text for at in outer if code[at].kind == "mark" and not (code[at].opens or code[at].closes)}
    words = [code[at].text for at in outer]
    if (choice := _choice_at(marks)) and not {";", ",", "=", "=>"} & set(words):
        question, colon = choice
        test = compile_value(f"=js:!!({source[code[0].start : code[question].start]}\n)")
        return Either(test, part(question + 1, colon, first=first), part(colon + 1, len(code), first=first))
    pluses = [at for at, mark in marks.items() if mark == "+" and at and code[at - 1].ends_a_value]
    has_text = any(each.kind in ("string", "template") or each.text == "bindings" for each in code)
    if pluses and set(marks.values()) <= _TIGHTER_THAN_PLUS and (first or has_text):
        cuts = pairwise([-1, *pluses, len(code)])
        return Joined(tuple(part(start + 1, end, first=first and start < 0) for start, end in cuts))
    if words == ["(", ")"]:
        return part(1, -1, first=first)
    if all(code[at].kind == "template" for at in outer):
        parts: list[Outline] = []
        for at, following in zip(outer, [*outer[1:], None], strict=True):
            if text := code[at].text[1 : -2 if code[at].opens else -1]:
                parts.append(Whole(compile_value(f"=js:`{text}`"), is_text=True))
            if following is not None:
                parts.append(part(at + 1, following, first=first and not parts))
        return Joined(tuple(parts))
    return Whole(
        compile_value(f"=js:{source[code[0].start : code[-1].end]}"),
        is_text=len(code) == 1 and code[0].kind == "string",
        is_encoded=words == ["encodeURIComponent", "(", ")"],
    )


def _outermost(code: list[Lexeme]) -> Iterator[int]:
    """Where the lexemes stand that are inside no bracket. The outermost brackets are among them."""
    depth = 0
    for at, lexeme in enumerate(code):
        depth -= lexeme.closes
        if depth == 0:
            yield at
        depth += lexeme.opens


def _choice_at(marks: dict[int, str]) -> tuple[int, int] | None:
    """The first `?`, and the `:` that goes with it."""
    questions: list[int] = []
    for at, mark in marks.items():
        if mark == "?":
            questions.append(at)
        elif mark == ":" and questions:
            question = questions.pop()
            if not questions:
                return question, at
    return None
