"""Carries a modeler's edits over to the file as its author wrote it.

A modeler rewrites all of a file: it drops comments and what it cannot read, reorders attributes and changes quotes. So
what it writes is never saved. The *baseline* is what it wrote before any edit. Only the differences between that and
what it writes now are made in the *original*, and every other byte stays.
"""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from maestro_queues.designer.xml_text import Tag, parse_tags, quoted, write_tag, written_text

_Key = tuple[tuple[str, str], bool, str, int]
_ATTRIBUTE = re.compile(r"""(\s+)([^\s=]+)(\s*=\s*)("[^"]*"|'[^']*')""")
_REFERENCES = ("incoming", "outgoing", "flowNodeRef")
_ORDERED_BY_ID = ("rule", "input", "output", "inputEntry", "outputEntry")
"""A decision table's parts have ids, and their order is their meaning."""


def merge(original: str, baseline: str, edited: str) -> str:
    before, after = parse_tags(baseline.encode()), parse_tags(edited.encode())
    if before.meaning == after.meaning:
        return original
    patch = _Patch(original.encode())
    patch.change(patch.root, before, after)
    return _declaring(patch.applied(), after)


class _Patch:
    def __init__(self, source: bytes) -> None:
        self.source, self.root = source, parse_tags(source)
        self.newline = "\r\n" if b"\r\n" in source else "\n"
        first = self.root.children[:1]
        self.step = (self._indent(first[0]).lstrip("\r\n") if first else "") or "  "
        self.edits: list[tuple[int, int, str]] = []

    def applied(self) -> str:
        parts, position = [], 0
        for start, end, text in sorted(self.edits, key=lambda edit: edit[:2]):
            parts += [self.source[position:start].decode(), text]
            position = end
        return "".join(parts) + self.source[position:].decode()

    def change(self, own: Tag, before: Tag, after: Tag) -> None:
        if before.meaning == after.meaning:
            return
        opening = _with_attributes(self.source[own.start : own.content_start].decode(), before, after)
        added = self._change_children(own, before, after)
        if before.text != after.text and not own.children:
            as_cdata = b"<![CDATA[" in self.source[own.content_start : own.content_end]
            added = (
                written_text(after.text, as_cdata=as_cdata).replace("\r\n", "\n").replace("\n", self.newline) + added
            )
            self.edits.append((own.content_start, own.content_end, "" if own.is_self_closing else added))
        elif added and not own.is_self_closing:
            self.edits.append((self._space_before(own.content_end), own.content_end, added))
        if added and own.is_self_closing:
            opening = f"{opening[:-2].rstrip()}>{added}</{own.name}>"
        self.edits.append((own.start, own.content_start, opening))

    def _change_children(self, own: Tag, before: Tag, after: Tag) -> str:
        """Returns what is to be written in a tag that had no children."""
        owned, old, new = _keyed(own), _keyed(before), _keyed(after)
        moved = _moved(old, new)
        for key, tag in owned.items():
            if key in old and (key not in new or key in moved):
                self.edits.append((self._space_before(tag.start), tag.end, ""))
        indent = self._indent(own.children[0]) if own.children else self._indent(own) + self.step
        position = self._space_before(own.children[0].start) if own.children else None
        first_children = ""
        for key, tag in new.items():
            if key in owned and key not in moved:
                self.change(owned[key], old.get(key, owned[key]), tag)
                position = owned[key].end
            elif key in moved or key not in old or old[key].meaning != tag.meaning:
                written = indent + write_tag(tag, indent, self.step)
                if position is None:
                    first_children += written
                else:
                    self.edits.append((position, position, written))
        return first_children and first_children + self._indent(own)

    def _space_before(self, position: int) -> int:
        while position and self.source[position - 1] in b" \t\r\n":
            position -= 1
        return position

    def _indent(self, tag: Tag) -> str:
        space = self.source[self._space_before(tag.start) : tag.start].decode()
        return self.newline + (space.rpartition("\n")[2] if "\n" in space else "")


def _keyed(parent: Tag) -> dict[_Key, Tag]:
    """Each child under what tells it from the others, in all three versions."""
    seen: Counter[object] = Counter()
    found = {}
    for tag in parent.children:
        identity = tag.values.get("bpmnElement") or tag.values.get("id")
        name = identity or (tag.text.strip() if tag.kind[1] in _REFERENCES else tag.values.get("name", ""))
        seen[tag.kind, name] += 1
        is_ordered = tag.kind[1] in _ORDERED_BY_ID or not (identity or tag.kind[1] in _REFERENCES)
        found[tag.kind, is_ordered, name, seen[tag.kind, name]] = tag
    return found


def _moved(old: dict[_Key, Tag], new: dict[_Key, Tag]) -> set[_Key]:
    """Rows that have changed places. Nodes and flows keep theirs, which a modeler shuffles when an edit is undone."""
    first, second = ([key for key in keys if key[1] and key in old and key in new] for keys in (old, new))
    if first == second:
        return set()
    blocks = SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
    return set(first) - {key for start, _, size in blocks for key in first[start : start + size]}


def _with_attributes(opening: str, before: Tag, after: Tag) -> str:
    old, new = before.values, after.values
    changed = {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}

    def rewrite(found: re.Match[str]) -> str:
        if found[2] not in changed:
            return found[0]
        value = changed.pop(found[2])
        return "" if value is None else f"{found[1]}{found[2]}{found[3]}{quoted(value)}"

    opening = _ATTRIBUTE.sub(rewrite, opening)
    return _appending(opening, {name: value for name, value in changed.items() if value is not None})


def _appending(opening: str, attributes: dict[str, str]) -> str:
    end = len(opening.removesuffix(">").removesuffix("/").rstrip())
    return opening[:end] + "".join(f" {name}={quoted(value)}" for name, value in attributes.items()) + opening[end:]


def _declaring(text: str, edited: Tag) -> str:
    """With a declaration, on the root, of each prefix that the edits have brought in."""
    source = text.encode()
    root = parse_tags(source)
    known = {prefix: uri for tag in _walk(edited) for prefix, uri in tag.prefixes.items()}
    missing = {
        f"xmlns:{prefix}": known[prefix]
        for tag in _walk(root)
        for name in (tag.name, *tag.values, tag.values.get("xsi:type", ""))
        if (prefix := name.rpartition(":")[0]) and prefix in known and prefix not in tag.prefixes
    }
    opening = _appending(source[root.start : root.content_start].decode(), missing)
    return source[: root.start].decode() + opening + source[root.content_start :].decode()


def _walk(tag: Tag) -> Iterator[Tag]:
    yield tag
    for each in tag.children:
        yield from _walk(each)
