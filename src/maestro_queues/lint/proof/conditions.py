"""What a run can know about its variables, and what that says about a condition.

The literals that a path is compared with cut its values into a few classes, and one sample stands for each class.
Every sample of every path has a bit. *Facts* are the bits ruled out so far, so 0 knows nothing, learning is `|`,
and forgetting is `& ~`. A computed value is treated as a path is, and a test that compares nothing gets two samples.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, Flow, Node, Row, Variable, qualified
from maestro_queues.diagram.sites import Site
from maestro_queues.diagram.vocabulary import MARK_INPUTS, OUTCOME, OUTCOMES, severity
from maestro_queues.expressions.closures import build
from maestro_queues.expressions.errors import EvaluationError, ExpressionSyntaxError
from maestro_queues.expressions.expression import compile_template, compile_value
from maestro_queues.expressions.tree import Binary, Constant, Path, Tree, Unary, walk
from maestro_queues.expressions.usage import usage_of
from maestro_queues.expressions.values import is_number, same
from maestro_queues.lint.proof.formulas import ORDERINGS, Formula, Logic, Subject, Test, outcomes, tests_in
from maestro_queues.lint.proof.python_data import changes_in

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_STABLE_ROOTS = ("vars", "bindings", "metadata")
_NUMERIC_TYPES = ("integer", "number", "double", "float")
_UNKNOWN = object()
ORDER = "<=>"
"""Two computed sides are one subject, whose sign says which is larger."""


class Conditions:
    """Every condition of one diagram."""

    def __init__(self, diagram: Diagram) -> None:
        self._diagram = diagram
        self._outcomes = diagram.analysis.outcome_ids
        self._verdict = {each for name in (OUTCOME, *MARK_INPUTS) for each in diagram.analysis.ids_of(name)}
        self._python = changes_in(diagram)
        self._subjects: dict[str, Subject] = {}
        self._sites: dict[str, list[Site]] = {node: [] for node in diagram.nodes}
        for site in diagram.analysis.sites:
            if site.steers:
                self._sites[site.owner.source if isinstance(site.owner, Flow) else site.owner.id].append(site)
        self._formulas = {
            (site.owner.call, site.text): self._read(site) for sites in self._sites.values() for site in sites
        }
        self._literals = {node.id: list(self._assignments(node)) for node in diagram.nodes.values()}
        defaults = list(self._defaults())
        for subject, value in (*defaults, *(pair for pairs in self._literals.values() for pair in pairs)):
            subject.assigned.append(value)
        self.subjects = list(self._subjects.values())
        self.unset = 0
        """The samples that stand for a variable with no value, where that takes a way that no value takes."""
        self._allot_bits()
        self.initial = _known(defaults)
        self.outcome_bits = self._bits(self._outcomes)
        self.refusal_bits = self._bits(self._verdict)
        """Those of the outcome and of what the marks read, which each token may see differently."""

    def split(self, owner: Node | Flow, text: str, facts: int) -> Iterator[tuple[bool, int]]:
        """Each way that a condition can come out, with the facts that then hold."""
        return outcomes(self._formulas[owner.call, text], facts)

    def given_outcome(self, word: str) -> int:
        """The facts that hold when the outcome is this word."""
        facts, scope = 0, {"vars": dict.fromkeys(self._outcomes, word)}
        for subject in self.subjects:
            reads = usage_of(subject.tree).reads
            is_order = isinstance(subject.tree, Binary) and subject.tree.operator == ORDER
            if reads and not is_order and all(path[0] == "vars" and path[1] in self._outcomes for path in reads):
                with suppress(EvaluationError):
                    value = build(subject.tree)(scope)
                    facts |= union(
                        subject.bits & ~test.true_bits if test.holds(value) else test.true_bits
                        for test in subject.tests
                    )
        return facts

    def is_possible(self, facts: int) -> bool:
        return all(subject.bits & ~facts for subject in self.subjects)

    def is_understood(self, owner: Node | Flow, text: str) -> bool:
        return all(
            test is not None and test.subject.path is not None for test in tests_in(self._formulas[owner.call, text])
        )

    def is_followed(self, owner: Node | Flow, text: str) -> bool:
        """Whether its bits stand for all that it reads."""
        return None not in tests_in(self._formulas[owner.call, text])

    def is_opaque_on_outcome(self, node: Node) -> bool:
        """Whether one of its conditions reads the outcome in a way that cannot be followed."""
        sites = (site for site in self._sites[node.id] if self._outcomes.intersection(site.keys_read("vars")))
        return any(None in tests_in(self._formulas[node.call, site.text]) for site in sites)

    def is_refusal_branch(self, flow: Flow) -> bool:
        """Whether a success surely does not take this flow."""
        success, source = self.given_outcome("success"), self._diagram.nodes[flow.source]
        sites = {site.owner.id: site for site in self._sites[source.id] if site.kind == "flow"}
        answers = {key: {holds for holds, _ in self.split(flow, site.text, success)} for key, site in sites.items()}
        if not any(self.bits(site.owner, site.text) & self.outcome_bits for site in sites.values()):
            return False
        return {True} in answers.values() if flow.id == source.default else answers.get(flow.id) == {False}

    def may_refuse(self, node: Node) -> bool:
        words = [value for subject, value in self._literals[node.id] if subject.bits & self.outcome_bits]
        return any(map(severity, words)) if words else bool(self.writes(node) & self.outcome_bits)

    def reads(self, node: Node) -> int:
        return union(self.bits(site.owner, site.text) for site in self._sites[node.id])

    def bits(self, owner: Node | Flow, text: str) -> int:
        return union(test.subject.bits for test in tests_in(self._formulas[owner.call, text]) if test)

    def writes_on_failure(self, node: Node) -> int:
        """A task may fail in its last row, with all else done. The rows that read its error apply too."""
        if self._python:
            return self.writes(node)
        if not node.outputs:
            return 0
        rows = (*node.outputs[:-1], *(row for row in node.outputs if _reads_error(row)))
        return self._answers(node) | self._bits_at(node.call, (row.var for row in rows if row.var))

    def writes(self, node: Node) -> int:
        """What a node may change when it finishes."""
        return self._answers(node) | self.mapped(node)

    def _answers(self, node: Node) -> int:
        if writes_anything(node) or (node.is_bare and self._diagram.events.brings_payload(node)):
            return self._all_of(node.call) | self._bits(self._verdict)
        # Even a typed task's handler may return success(), failure() or defer().
        return self._bits(self._verdict) if result_may_refuse(self._diagram, node) else 0

    def mapped(self, node: Node) -> int:
        """What a node's rows may change."""
        owner = node.scope if node.behaviour is Behaviour.CATCH_ERROR else None
        names = {row.var for row in (*node.inputs, *node.outputs) if row.var}
        declared = self._diagram.process_of(node.id).variables.values() if owner else ()
        names |= {each.id for each in declared if each.scope and qualified(node.call, each.scope) == owner}
        if node.behaviour is Behaviour.CATCH_ERROR or node.error_mappings:
            names.add("error")
        return self._bits_at(node.call, names) | (self._by_python(node) if self._python else self._through_call(node))

    def _by_python(self, node: Node) -> int:
        changed = self._python[node.id]
        if changed.anything:
            return self._all_of(None)
        kept = {each.casefold() for each in (*self._verdict, *self._diagram.analysis.item_ids)}
        own = (subject.bits for subject in self.subjects if changed.own_data and subject.variables - kept)
        return self._bits(changed.names) | union(own)

    def private(self, node: Node) -> int:
        """The variables of the processes that it calls, or that are called inside it. Each call has its own."""
        diagram = self._diagram
        calls = (call for call in diagram.called if call == node.id or node in diagram.ancestors(call))
        return union(map(self._all_of, calls))

    def _through_call(self, node: Node) -> int:
        if (process := self._diagram.called.get(node.id)) is None:
            return 0
        if not node.is_bare or node.outputs:
            return self.private(node)
        own = self._diagram.process_of(node.id).analysis
        outputs = [each.name for each in process.variables.values() if each.direction == "output" and not each.scope]
        returned = self._bits_at(node.call, (each for name in outputs for each in own.ids_of(name)))
        return self.private(node) | (returned if outputs else self._all_of(node.call)) & ~self.refusal_bits

    def _all_of(self, call: str | None) -> int:
        """The variables of one process."""
        calls = {each.casefold() for each in self._diagram.called}

        def home(variable: str) -> str | None:
            return prefix if (prefix := variable.rpartition("/")[0]) in calls else None

        wanted = call.casefold() if call and not self._python else None
        return union(subject.bits for subject in self.subjects if wanted in map(home, subject.variables))

    def _bits_at(self, call: str | None, names: Iterable[str]) -> int:
        return self._bits(self._diagram.analysis.variable_at(call, name) for name in names)

    def _bits(self, names: Iterable[str]) -> int:
        folded = {name.casefold() for name in names}
        return union(subject.bits for subject in self.subjects if subject.variables & folded)

    def assigns(self, node: Node, *, overrules: bool) -> int:
        """The facts that hold once a node has set variables to literals. A worse refusal may stand even so."""
        facts = _known(self._literals[node.id])
        for subject, value in () if overrules else self._literals[node.id]:
            if subject.bits & self.outcome_bits:
                worse = (bit for bit, each in subject.samples.items() if severity(each) > severity(value))
                facts &= ~union(worse)
        return facts

    def _read(self, site: Site) -> Formula:
        return None if site.tree is None else self._formula(site.tree, compile_value(site.text).is_javascript)

    def _formula(self, tree: Tree, javascript: bool) -> Formula:
        match tree:
            case Constant(value):
                return bool(value)
            case Unary("!", operand):
                return Logic("!", (self._formula(operand, javascript),))
            case Binary("&&" | "||" as name, left, right):
                return Logic(name, (self._formula(left, javascript), self._formula(right, javascript)))
            case Binary(name, left, right) if name in _MIRRORED and _rank(left) > _rank(right):
                return self._formula(Binary(_MIRRORED[name], right, left), javascript)
            case Binary("!=", left, right):
                return Logic("!", (self._formula(Binary("==", left, right), javascript),))
            case Binary("==", left, Constant(bool(value))) if not isinstance(left, Path):
                inner = self._formula(left, javascript)
                return inner if value else Logic("!", (inner,))
            case Binary(name, left, Constant(value)) if name == "==" or (name in ORDERINGS and is_number(value)):
                return self._test(left, name, value, javascript)
            case Binary(name, left, right) if name in _MIRRORED:
                return self._test(Binary(ORDER, left, right), name, 0, javascript)
        return self._test(tree, "truthy", None, javascript)

    def _test(self, tree: Tree, name: str, literal: Any, javascript: bool) -> Test | None:
        paths = [each.parts for each in walk(tree) if isinstance(each, Path)]
        # `iterator` and a node's own result differ from token to token, so nothing is remembered about them.
        if not all(parts[0] in _STABLE_ROOTS and len(parts) > 1 for parts in paths):
            return None
        variables = frozenset(str(parts[1]).casefold() for parts in paths if parts[0] == "vars")
        sides = (tree.left, tree.right) if isinstance(tree, Binary) and tree.operator == ORDER else (tree,)
        operands = tuple(each.parts for each in sides if isinstance(each, Path))
        fresh = Subject(tree, variables, operands)
        # By its text, since Python finds the trees of `x == 1` and `x == true` equal.
        test = Test(self._subjects.setdefault(repr(tree), fresh), name, literal, javascript)
        test.subject.tests.append(test)
        return test

    def _assignments(self, node: Node) -> Iterator[tuple[Subject, Any]]:
        # Only a node that surely applies its rows, and applies them last.
        if node.behaviour in (Behaviour.ASSIGN, Behaviour.START, Behaviour.END, Behaviour.PASS) and not self._python:
            for name, row in {row.var: row for row in node.outputs if row.var}.items():
                yield from self._setting(name, row.value, row, node)

    def _defaults(self) -> Iterator[tuple[Subject, Any]]:
        for variable in self._diagram.variables.values():
            if variable.direction != "input" and variable.scope is None and variable.name.casefold() != "queueitem":
                yield from self._setting(variable.id, variable.default, variable)

    def _setting(
        self, name: str, text: str | None, typed: Row | Variable, node: Node | None = None
    ) -> Iterator[tuple[Subject, Any]]:
        diagram, (call, element) = self._diagram, (node.call, node.id) if node else (None, None)
        subject = self._subjects.get(repr(Path(("vars", diagram.analysis.variable_at(call, name)))))
        declared = diagram.process_of(element).variables.get(name, typed).type
        if subject and text and typed.type in ("", declared) and (value := _literal(text, declared)) is not _UNKNOWN:
            yield subject, value

    def _allot_bits(self) -> None:
        bit = 1
        for subject in self.subjects:
            values = self._samples(subject)
            answers = [[test.holds(value) for test in subject.tests] for value in (*values, None)]
            if answers[-1] not in answers[:-1] and subject.operands:
                self.unset |= bit << len(values)
                values.append(None)
            for value in values:
                subject.samples[bit] = value
                subject.bits |= bit
                bit <<= 1
            for test in subject.tests:
                test.true_bits = union(each for each, value in subject.samples.items() if test.holds(value))

    def _samples(self, subject: Subject) -> list[Any]:
        """A value from each class, supposing that the variable holds what it is compared with."""
        path = subject.path or ()
        literals = [*(test.literal for test in subject.tests if test.operator != "truthy"), *subject.assigned]
        variable = self._diagram.variables.get(str(path[1])) if len(path) == 2 and path[0] == "vars" else None
        truthy = any(test.operator == "truthy" for test in subject.tests)
        words = list(dict.fromkeys(each for each in literals if isinstance(each, str)))
        numbers = sorted({each for each in literals if is_number(each)})
        samples: list[Any] = []
        if len(path) == 2 and path[0] == "vars" and path[1] in self._outcomes:
            # The engine refuses any other outcome.
            samples += dict.fromkeys((*OUTCOMES, *words))
        elif words:
            other = "other"
            while other in words:
                other += "'"
            samples += dict.fromkeys((*words, other, *[""] * truthy))
        if numbers:
            size = len(path) > 2 and path[-1] in ("Count", "Length", "length")
            whole = size or (variable is not None and variable.type == "integer")
            spread = _around(sorted({*numbers, *[0] * (truthy or size)}), whole)
            samples += [each for each in spread if each >= 0 or not size or each in subject.assigned]
        if not samples or any(isinstance(each, bool) for each in literals):
            samples += [True, False]
        return samples + [None] * (None in literals)


def result_may_refuse(diagram: Diagram, node: Node) -> bool:
    """Whatever the node's rows map."""
    call = diagram.decisions.get(node.id)
    return node.behaviour is Behaviour.HANDLER or (call is not None and OUTCOME in call.results)


def writes_anything(node: Node) -> bool:
    return node.is_bare and node.behaviour in (Behaviour.HANDLER, Behaviour.HUMAN, Behaviour.AWAIT_MESSAGE)


def _reads_error(row: Row) -> bool:
    try:
        return row.name == "Error" or "Error" in compile_template(row.data).names
    except ExpressionSyntaxError:
        return True


def union(masks: Iterable[int]) -> int:
    total = 0
    for mask in masks:
        total |= mask
    return total


def _rank(side: Tree) -> tuple[bool, str]:
    """One order for the sides of a comparison, however it is written. A literal goes last."""
    return isinstance(side, Constant), repr(side)


def _around(numbers: list[float], whole: bool) -> list[float]:
    found = [*numbers, math.floor(numbers[0]) - 1, math.floor(numbers[-1]) + 1]
    for low, high in pairwise(numbers):
        if math.floor(low) + 1 < high:
            found.append(math.floor(low) + 1)
        elif not whole:
            found.append((low + high) / 2)
    return sorted(found)


def _literal(text: str, declared: str) -> Any:
    """The value that a default or an output row gives, if it is a literal of the variable's own type."""
    if declared == "string" and not text.startswith(("=", "{", "[")):
        return text
    try:
        tree = compile_value(text if text.startswith("=") else f"={text}").tree
    except ExpressionSyntaxError:
        return _UNKNOWN
    if not isinstance(tree, Constant):
        return _UNKNOWN
    types = {bool: ("boolean",), str: ("string",), int: _NUMERIC_TYPES, float: _NUMERIC_TYPES[1:]}
    return tree.value if declared in types.get(type(tree.value), ()) else _UNKNOWN


def _known(settings: Iterable[tuple[Subject, Any]]) -> int:
    return union(bit for subject, value in settings for bit, each in subject.samples.items() if not same(each, value))
