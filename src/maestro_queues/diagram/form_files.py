"""The forms that a Python diagram's user tasks keep in files. They are stored with the version, as called files are."""

import posixpath
from contextlib import suppress
from dataclasses import replace

from maestro_queues.diagram.dependencies import Folder
from maestro_queues.diagram.document import DiagramError
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, Node, Row, Wrapper
from maestro_queues.diagram.people import FORM, task_form


def form_file(node: Node) -> str | None:
    """The file that a task names, while it has no form."""
    wanted = node.python is not None and node.behaviour is Behaviour.HUMAN and task_form(node) is None
    return node.python.form_file if node.python and wanted else None


def find_forms(diagram: Diagram, folder: Folder | None) -> Diagram:
    """A file is looked for beside its diagram. Failing that, it must be the only one of its name in the project."""
    wanted = {node.id: name for node in diagram.nodes.values() if (name := form_file(node))}
    if folder is None or not wanted:
        return diagram
    names, targets, files = folder.names((".json",)), {}, {}
    for element, written in wanted.items():
        home = "/" + posixpath.dirname(diagram.process_of(element).name.replace("\\", "/"))
        beside = posixpath.normpath(posixpath.join(home, written))
        found = [name for name in names if beside.endswith(f"/{name}")] or [
            name for name in names if posixpath.basename(name) == written
        ][:2]
        if found and (len(found) == 1 or beside.endswith(f"/{found[0]}")):
            with suppress(DiagramError):
                name = max(found, key=len)
                files[name], targets[element] = folder.read(name), f"{name}#"
    return with_forms(replace(diagram, dependencies=diagram.dependencies.adding(targets, files)))


def with_forms(diagram: Diagram) -> Diagram:
    """From the files that it depends on."""
    targets, files = diagram.dependencies.targets, diagram.dependencies.files
    formed = {
        node.id: _with_form(node, files[targets[node.id].removesuffix("#")])
        for node in diagram.nodes.values()
        if node.id in targets and form_file(node)
    }
    return diagram.with_nodes(formed) if formed else diagram


def _with_form(node: Node, source: bytes) -> Node:
    wrapper = node.wrapper or Wrapper(tag="activity", type=None, line=node.line)
    text = source.decode("utf-16" if source[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
    row = Row(name=FORM, value=text or "{}", type="json", line=node.line)
    return replace(node, wrapper=replace(wrapper, context=(*wrapper.context, row)))
