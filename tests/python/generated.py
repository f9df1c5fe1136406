"""Random, well-nested Python diagrams that stay clear of the stock defects that docs/how-to/plugin.md lists."""

import random

from tests.engine.diagrams import flow, gateway, node, subprocess
from tests.python.diagrams import (
    data_object,
    each,
    operator,
    process,
    reads,
    repeating,
    script,
    specification,
    spiff,
    writes,
)

INPUTS = {"a": 1, "b": 2, "c": 3, "rows": [4, 5, 6], "prices": {"x": 7, "y": 8}}
_OPENINGS = ("", "import os\ndel os\n")
"""With the second, a script may act, and so runs as a request."""


class Generator:
    """A block is its first and last element, and its parts. It reads `known` numbers, and writes only `own` ones.

    Branches that run side by side get no variable of `own` from outside, since stock joins lose such writes.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0
        self.objects = []
        self.answers = {}

    def diagram(self):
        first, last, parts = self.sequence(["a", "b", "c"], ["a", "b", "c"], 3)
        if self.random.random() < 0.3:
            narrow = script("narrow", "b = a + ('rows' in dir())", specification(["a", "c"], ["b", "c"]))
            parts, last = [*parts, narrow, flow(last, "narrow")], "narrow"
        return process(*self.objects, f"start > {first}", *parts, f"{last} > end")

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def sum(self, known):
        pick = self.random.choice
        return f"({pick(known)} {pick('+-*')} {pick(known)} + {self.random.randrange(9)}) % 97"

    def test(self, known):
        pick = self.random.choice
        x, y = pick(known), pick(known)
        return pick([f"{x} > {y}", f"{x} % 2", f"{x} in (1, 2, 3) or not {y}", f"0 < {x} <= 40", "len(rows) == 3"])

    def assignment(self, known, own):
        return f"{self.random.choice([*own, self.name('v')])} = {self.sum(known)}"

    def scripts(self, known, own):
        chosen = [key for key in ("preScript", "postScript") if self.random.random() < 0.4]
        return {key: self.random.choice(_OPENINGS) + self.assignment(known, own) for key in chosen}

    def sequence(self, known, own, depth):
        blocks = [self.block(known, own, depth) for _ in range(self.random.randint(1, 3))]
        joins = [flow(before[1], after[0]) for before, after in zip(blocks, blocks[1:])]  # noqa: B905, RUF007
        return blocks[0][0], blocks[-1][1], [*(part for block in blocks for part in block[2]), *joins]

    def block(self, known, own, depth):
        simple = [self.script, self.person, self.service, self.counted, self.stored]
        nested = [self.choice, self.branches, self.inner, self.rounds] * 2
        return self.random.choice(simple + nested * (depth > 0))(known, own, depth - 1)

    def script(self, known, own, depth):
        id, imports = self.name("script"), self.random.choice(_OPENINGS)
        return id, id, [script(id, imports + self.assignment(known, own))]

    def person(self, known, own, depth):
        id = self.name("person")
        self.answers[id] = {self.name("v"): self.random.randrange(50)}
        kind = self.random.choice(["userTask", "manualTask", "task"])
        return id, id, [node(kind, id, spiff(**self.scripts(known, own)))]

    def service(self, known, own, depth):
        id, result = self.name("service"), self.random.choice([None, self.name("v")])
        return id, id, [operator(id, "echo", result, scripts=self.scripts(known, own), body=self.sum(known))]

    def counted(self, known, own, depth):
        start, id, n = self.name("script"), self.name("loop"), self.name("n")
        loop = repeating(f"{n} < {self.random.randrange(4)}", 3, test_before=self.random.random() < 0.5)
        return start, id, [script(start, f"{n} = 0"), script(id, f"{n} += 1", loop), flow(start, id)]

    def stored(self, known, own, depth):
        put, get, name = self.name("put"), self.name("get"), self.name("object")
        reading = script(get, f"{self.name('v')} = {name} + 1", reads(name))
        # Stock Spiff finds a data object from one subprocess down, and loops for ever from two.
        if depth < 2:
            return self.script(known, own, depth)
        self.objects += data_object(name)
        return put, get, [script(put, f"{name} = {self.sum(known)}", writes(name)), reading, flow(put, get)]

    def choice(self, known, own, depth):
        return self.fork("exclusive", [self.test(known), self.test(known), None], known, own, depth)

    def branches(self, known, own, depth):
        return self.fork("parallel", [None, None], known, [], depth)

    def fork(self, kind, conditions, known, own, depth):
        split, join, parts = self.name("split"), self.name("join"), []
        for condition in conditions:
            first, last, inner = self.sequence(known, own, min(depth, 1))
            parts += [flow(split, first, condition), *inner, flow(last, join)]
        return split, join, [gateway(kind, split, first if kind == "exclusive" else None), gateway(kind, join), *parts]

    def body(self, id, known, own, depth, last_line, *children):
        first, last, parts = self.sequence(known, own, min(depth, 1))
        closing = script(f"{id}_last", last_line)
        return subprocess(id, *children, f"start_{id} > {first}", *parts, closing, f"{last} > {id}_last > end_{id}")

    def inner(self, known, own, depth):
        id = self.name("sub")
        extensions = spiff(**self.scripts(known, own))
        return id, id, [self.body(id, known, own, depth, self.assignment(known, own), extensions)]

    def rounds(self, known, own, depth):
        id, item, result, output = (self.name(stem) for stem in ("each", "item", "result", "list"))
        source, sequential = self.random.choice(["rows", "prices", None]), self.random.random() < 0.5
        until = f"{result} > 60" if sequential and self.random.random() < 0.4 else None
        loop = each(source, item, output, result, count=None if source else "2", until=until, sequential=sequential)
        known = [*known, item]
        if not sequential and source != "prices":
            # Stock Spiff gathers in the order in which rounds end, so these have one step.
            return id, id, [script(id, f"{result} = {self.sum(known)}", loop)]
        return id, id, [self.body(id, known, own, depth, f"{result} = {self.sum(known)}", loop)]
