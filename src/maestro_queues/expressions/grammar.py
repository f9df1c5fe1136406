"""The grammar of plain `=` expressions: C#'s operators and precedence, and JavaScript's literals too."""

import math
import re
from functools import cache

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from maestro_queues.expressions.errors import AssignmentNotAllowed, ExpressionSyntaxError, excerpt
from maestro_queues.expressions.functions import CLASSES, CONSTANTS
from maestro_queues.expressions.tree import (
    Binary,
    Conditional,
    Constant,
    Function,
    Index,
    ListOf,
    Method,
    ObjectOf,
    Path,
    Tree,
    Unary,
)

KEYWORDS = {"true": True, "false": False, "True": True, "False": False, "null": None, "undefined": None}

_GRAMMAR = r"""
?start: value
?value: coalesce | coalesce "?" value ":" value -> conditional
?coalesce: either | either COALESCE coalesce -> binary
?either: both | either OR both -> binary
?both: equality | both AND equality -> binary
?equality: order | equality EQUALITY order -> binary
?order: sum | order ORDER sum -> binary
?sum: product | sum SIGN product -> binary
?product: prefix | product FACTOR prefix -> binary
?prefix: postfix | (NOT | SIGN) prefix -> unary
?postfix: atom
    | postfix DOT NAME -> member
    | postfix DOT NAME "(" values ")" -> method
    | postfix "[" value "]" -> index
?atom: NAME -> name
    | NAME "(" values ")" -> function
    | NUMBER -> number
    | STRING -> string
    | "(" value ")"
    | "[" values "]" -> list_of
    | "{" (pair ("," pair)*)? "}" -> object_of
values: (value ("," value)*)?
pair: (NAME | STRING) ":" value

COALESCE: "??"
OR: "||"
AND: "&&"
EQUALITY: /[=!]==?/
ORDER: /[<>]=?/
SIGN: /[-+]/
FACTOR: /[*\/%]/
NOT: "!"
DOT: /\??\./
NAME: /[^\W\d]\w*/
NUMBER: /[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?[mMdDfFL]?/
STRING: /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|@"(?:[^"]|"")*"/s
%ignore /\s+/
"""
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "'": "'", "/": "/"}
_HINTS = [
    (r"(?i)(OrElse|or)\b", "Write || for 'or'."),
    (r"(?i)(AndAlso|and)\b", "Write && for 'and'."),
    (r"\$\{", "Write vars.name in place of ${name}."),
    ("[“”‘’]", 'Use straight quotes: "text".'),
    ("[\"']", "Check that every quote is closed."),
    (r"=>|`|\$", "For functions and template strings, start the expression with =js:"),
]


def parse(source: str) -> Tree:
    try:
        tree: Tree = _parser().parse(source)  # type: ignore[assignment]
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", None) == "$END"
        rest = "" if ended else source[error.pos_in_stream :]
        if re.match("=(?![=<>])", rest) and source[: -len(rest)].strip():
            raise AssignmentNotAllowed from None
        if not rest:
            raise ExpressionSyntaxError("it ends too early. Look for a missing value or bracket.") from None
        hint = next((hint for pattern, hint in _HINTS if re.match(pattern, rest)), "")
        raise ExpressionSyntaxError(f"unexpected '{excerpt(rest, 20)}'. {hint}".strip()) from None
    return tree


def _unescape(found: re.Match[str]) -> str:
    code = found.group(1)
    if len(code) > 1:
        return bytes.fromhex(code.replace("\\", "").replace("u", "")).decode("utf-16-be", errors="replace")
    if code not in _ESCAPES:
        raise ExpressionSyntaxError(f"\\{code} is not an escape. Write \\\\ for a backslash.")
    return _ESCAPES[code]


def _unquote(token: str) -> str:
    if token.startswith("@"):
        return token[2:-1].replace('""', '"')
    return re.sub(r"(?s)\\(u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*|.)", _unescape, token[1:-1])


@v_args(inline=True)
class _Builder(Transformer[Token, Tree]):
    def conditional(self, test: Tree, then: Tree, otherwise: Tree) -> Tree:
        return Conditional(test, then, otherwise)

    def binary(self, left: Tree, operator: str, right: Tree) -> Tree:
        return Binary(operator[:2], left, right)

    def unary(self, operator: str, operand: Tree) -> Tree:
        if operator == "+":
            return Function("Number", (operand,))
        if operator == "-" and isinstance(operand, Constant) and type(operand.value) in (int, float):
            return Constant(-operand.value)
        return Unary(str(operator), operand)

    def member(self, target: Tree, _dot: str, name: str) -> Tree:
        if isinstance(target, Path) and (full := f"{target.parts[0]}.{name}") in CONSTANTS:
            return Constant(CONSTANTS[full])
        return self.index(target, Constant(str(name)))

    def index(self, target: Tree, key: Tree) -> Tree:
        if isinstance(target, Path) and isinstance(key, Constant) and type(key.value) in (str, int):
            return Path((*target.parts, key.value))
        return Index(target, key)

    def method(self, target: Tree, dot: str, name: str, arguments: tuple[Tree, ...]) -> Tree:
        if isinstance(target, Path) and len(target.parts) == 1 and target.parts[0] in CLASSES:
            return Function(f"{target.parts[0]}.{name}", arguments)
        optional = dot == "?." or (isinstance(target, Method) and target.optional)
        return Method(target, str(name), arguments, optional)

    def function(self, name: str, arguments: tuple[Tree, ...]) -> Tree:
        return Function(str(name), arguments)

    def name(self, name: str) -> Tree:
        return Constant(KEYWORDS[name]) if name in KEYWORDS else Path((str(name),))

    def number(self, token: str) -> Tree:
        digits = token.rstrip("mMdDfFL")
        if len(digits) > 300 or not math.isfinite(float(digits)):
            raise ExpressionSyntaxError(f"the number {excerpt(digits, 20)} is too large.")
        return Constant(int(digits) if digits.isdigit() else float(digits))

    def string(self, token: str) -> Tree:
        return Constant(_unquote(token))

    def values(self, *values: Tree) -> tuple[Tree, ...]:
        return values

    def list_of(self, values: tuple[Tree, ...]) -> Tree:
        return ListOf(values)

    def pair(self, key: Token, value: Tree) -> tuple[str, Tree]:
        return (_unquote(key) if key.type == "STRING" else str(key), value)

    def object_of(self, *pairs: tuple[str, Tree]) -> Tree:
        return ObjectOf(tuple(key for key, _ in pairs), tuple(value for _, value in pairs))


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())
