"""A Python diagram is code, so no request may write one."""

from pathlib import Path

from maestro_queues.diagram.dependencies import WithDraft
from maestro_queues.diagram.reader import read_diagram
from maestro_queues.errors import Invalid
from maestro_queues.lint.uses import uses_in
from maestro_queues.project.folder import Project


def refuse_python(project: Project, path: Path, source: bytes) -> None:
    """Raise if a queue or a dispatcher would run the file as Python: as its diagram, a call or a decision table."""
    saved = WithDraft(project.root, name=path.relative_to(project.root).as_posix(), source=source)
    for use in uses_in(project):
        if use.settings.language != "python":
            continue
        if use.path != path:
            own = read_diagram(use.path)
            diagram = use.linked(own)
            # Once saved, the file may take the place of one that is further from the caller.
            names = {*diagram.dependencies.files, *use.linked(own, saved).dependencies.files}
            called = {(project.root / name).resolve() for name in names}
            # A call that finds no process today would find one in any file that is given its id.
            if path not in called and not any(node.may_call or node.decision for node in diagram.handler_steps):
                continue
        raise Invalid(f"{path.name} may run as Python under {use.section}, so it is code. Edit it in your own editor.")
