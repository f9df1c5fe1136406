"""XML as text: a tree that knows where each tag is written, and the way in which new tags are written."""

import codecs
import re
from dataclasses import dataclass, field
from functools import cached_property
from xml.parsers import expat

from maestro_queues.errors import Invalid

_DECLARED = re.compile(r"""\A(\ufeff?<\?xml[^>]*?encoding\s*=\s*["'])([\w.:-]+)""")
_START_TAG = re.compile(rb"""<(?:[^"'>]|"[^"]*"|'[^']*')*+>""")
_DEEPEST = 200


@dataclass(eq=False)
class Tag:
    """Offsets are in bytes of UTF-8."""

    name: str
    attributes: dict[str, str]
    prefixes: dict[str, str]
    """The namespaces in scope. The default one has the empty prefix."""
    start: int
    content_start: int
    content_end: int = 0
    end: int = 0
    children: list["Tag"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @cached_property
    def kind(self) -> tuple[str, str]:
        prefix, _, local = self.name.rpartition(":")
        return self.prefixes.get(prefix, ""), local[:1].lower() + local[1:]

    @cached_property
    def text(self) -> str:
        whole = "".join(self.pieces)
        return whole if whole.strip() else ""

    @cached_property
    def values(self) -> dict[str, str]:
        """The attributes, without those that declare namespaces."""
        return {name: value for name, value in self.attributes.items() if name.partition(":")[0] != "xmlns"}

    @cached_property
    def meaning(self) -> tuple[object, ...]:
        """Equal for two tags that differ only in how they are written."""
        return self.kind, self.values, self.text, [each.meaning for each in self.children]

    @property
    def is_self_closing(self) -> bool:
        return self.content_start == self.end


def parse_tags(source: bytes) -> Tag:
    parser = expat.ParserCreate("utf-8")
    path = [Tag("", {}, {}, 0, 0)]

    def begin(name: str, attributes: dict[str, str]) -> None:
        if len(path) > _DEEPEST:
            raise Invalid(f"The file nests its elements more than {_DEEPEST} deep.")
        written = _START_TAG.match(source, parser.CurrentByteIndex)
        assert written is not None
        declared = {key[6:]: uri for key, uri in attributes.items() if key.partition(":")[0] == "xmlns"}
        tag = Tag(name, attributes, path[-1].prefixes | declared, written.start(), written.end())
        path[-1].children.append(tag)
        path.append(tag)

    def finish(_: str) -> None:
        tag = path.pop()
        if source.endswith(b"/>", 0, tag.content_start):
            tag.content_end = tag.end = tag.content_start
        else:
            tag.content_end, tag.end = parser.CurrentByteIndex, source.index(b">", parser.CurrentByteIndex) + 1

    def refuse_doctype(*_: object) -> None:
        raise Invalid("The file has a DOCTYPE. A diagram needs none: delete the declaration.")

    parser.StartElementHandler, parser.EndElementHandler = begin, finish
    parser.CharacterDataHandler = lambda text: path[-1].pieces.append(text)
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(source, True)
    except expat.ExpatError as error:
        raise Invalid(f"This is not well-formed XML: {error}. A pasted control character can cause that.") from error
    return path[0].children[0]


def write_tag(tag: Tag, indent: str, step: str) -> str:
    """`indent` is the line break and the spaces before the tag itself."""
    opening = "<" + " ".join([tag.name, *(f"{name}={quoted(value)}" for name, value in tag.attributes.items())])
    inner = "".join(indent + step + write_tag(each, indent + step, step) for each in tag.children)
    content = written_text(tag.text) + (inner and inner + indent)
    return f"{opening}>{content}</{tag.name}>" if content else f"{opening} />"


def quoted(value: str) -> str:
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), ("\n", "&#10;"), ("\r", "&#13;"), ("\t", "&#9;")):
        value = value.replace(character, entity)
    return f"'{value}'" if '"' in value and "'" not in value else '"' + value.replace('"', "&quot;") + '"'


def written_text(text: str, *, as_cdata: bool = False) -> str:
    if as_cdata or re.search(r"[<&]|\]\]>", text):
        return "<![CDATA[" + text.replace("]]>", "]]]]><![CDATA[>") + "]]>"
    return text


def decode(source: bytes) -> str:
    """A byte-order mark stays in the text, so that `encode` writes it again."""
    wide = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(source[:2])
    declared = _DECLARED.match(source[:200].decode("latin-1"))
    try:
        return source.decode(wide or (declared[2] if declared else "utf-8"))
    except (LookupError, UnicodeError) as error:
        raise Invalid(f"The file is not in the encoding that it declares: {error}. Save it as UTF-8.") from error


def encode(text: str) -> bytes:
    """In the encoding that it declares, or in UTF-8 once it has a character which that one lacks."""
    declared = _DECLARED.match(text)
    name = declared[2] if declared else "utf-8"
    if name.lower().startswith("utf-16"):
        return text.removeprefix("\ufeff").encode("utf-16")
    try:
        return text.encode("utf-8" if text.startswith("\ufeff") else name)
    except (LookupError, UnicodeError):
        return _DECLARED.sub(r"\1UTF-8", text).encode()
