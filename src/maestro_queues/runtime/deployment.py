"""A diagram in its role, with the handlers and settings that it runs with."""

import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import CodeType
from typing import Any, Literal

from maestro_queues.diagram.behaviour import is_named
from maestro_queues.diagram.calls import link
from maestro_queues.diagram.changes import acts
from maestro_queues.diagram.dependencies import Folder, split_reference
from maestro_queues.diagram.effects import RepeatPolicy, repeat_policy
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, MultiInstance, Node
from maestro_queues.diagram.reader import read_diagram
from maestro_queues.diagram.replies import kept_replies
from maestro_queues.diagram.secret_uses import misplaced_secrets
from maestro_queues.diagram.tries import steps_that_come_round, steps_tried_again
from maestro_queues.engine.program import Program, load_program
from maestro_queues.engine.requests import Call, HttpCall, RunScript
from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.handlers.declaration import Handler, Handlers
from maestro_queues.handlers.loading import load_handlers
from maestro_queues.intake.source import check_source
from maestro_queues.lint.uses import Use
from maestro_queues.project.folder import SETTINGS_FILE, Project
from maestro_queues.project.secrets import withheld
from maestro_queues.project.settings import DispatcherSettings, QueueSettings

Role = Literal["performer", "dispatcher"]


class CannotDeploy(Invalid):
    """A diagram is not fit to run as the project sets it up."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Deployment:
    project: Project
    role: Role
    name: str
    """A performer's queue, or a dispatcher's own name."""
    program: Program
    handlers: Handlers = field(default_factory=Handlers)

    def __post_init__(self) -> None:
        diagram = self.program.diagram
        for process in diagram.processes:
            if problems := list(misplaced_secrets(process, self.bindings)):
                raise CannotDeploy("\n".join(f"{process.name}:{each.line}: {each.message}" for each in problems))

    @cached_property
    def settings(self) -> QueueSettings | DispatcherSettings:
        return self.project.queue(self.name) if self.role == "performer" else self.project.dispatcher(self.name)

    @cached_property
    def dispatcher(self) -> DispatcherSettings | None:
        return self.settings if isinstance(self.settings, DispatcherSettings) else None

    @cached_property
    def written_bindings(self) -> dict[str, Any]:
        """As maestro.toml has them, with a `Secret` for each that it only points to."""
        return self.project.settings.bindings | self.settings.bindings

    @cached_property
    def bindings(self) -> dict[str, Any]:
        """With no secret's value. Only a worker reads those."""
        return withheld(self.written_bindings)

    @cached_property
    def source_queue(self) -> str | None:
        """The queue that a dispatcher feeds: its setting, else the only one that its diagram names."""
        if self.dispatcher is None or self.dispatcher.queue is not None:
            return self.dispatcher.queue if self.dispatcher else None
        named = self.program.queue_names(self.bindings)
        return next(iter(named)) if len(named) == 1 else None

    @cached_property
    def always_steps(self) -> frozenset[str]:
        """The clean-up steps, which run even after a refusal."""
        steps = self.program.diagram.having(Behaviour.HANDLER, Behaviour.HTTP)
        bound = ((node, self.handlers.find(node.id, node.name, node.type)) for node in steps)
        return frozenset(node.id for node, handler in bound if handler is not None and handler.always)

    @cached_property
    def positions(self) -> dict[str, str]:
        """What each element's occurrences depend on: the subprocesses around it, and what loops or can be undone."""
        diagram = self.program.diagram
        sign = diagram.round_signs
        return {
            node.id: "".join(f"{outer.id}{sign(outer)}/" for outer in diagram.ancestors(node.id)) + sign(node)
            for node in diagram.nodes.values()
        }

    @cached_property
    def retried_steps(self) -> frozenset[str]:
        return steps_tried_again(self.program.diagram)

    @cached_property
    def repeating_steps(self) -> frozenset[str]:
        return steps_that_come_round(self.program.diagram)

    @cached_property
    def steps_in_loops(self) -> dict[str, list[str]]:
        """By multi-instance loop, its steps that may act, if it has any. In a Python diagram, any element may."""
        diagram = self.program.diagram
        found: dict[str, list[str]] = {}
        for step in (node for node in diagram.nodes.values() if acts(node) or diagram.language == "python"):
            for holder in (step, *diagram.ancestors(step.id)):
                if isinstance(holder.loop, MultiInstance):
                    found.setdefault(holder.id, []).append(step.id)
        return found

    @cached_property
    def replies(self) -> dict[str, frozenset[str]]:
        return kept_replies(self.program.diagram)

    def policy_of(self, step: Call | HttpCall) -> RepeatPolicy:
        if isinstance(step, RunScript):
            return RepeatPolicy(step.effect or RepeatPolicy.UNDECLARED)
        node = self.program.diagram.nodes[step.element]
        if self.reads_source(node):
            return RepeatPolicy.IDEMPOTENT
        handler = self.handlers.find(node.id, node.name, node.type)
        return repeat_policy(
            node,
            idempotent=handler is not None and handler.idempotent,
            once=handler is not None and handler.once,
            method=step.method if isinstance(step, HttpCall) else None,
        )

    def handler_of(self, element: str) -> Handler | None:
        """None for an element that runs none of the project's code."""
        node = self.program.diagram.nodes[element]
        if node.behaviour not in (Behaviour.HANDLER, Behaviour.HTTP) or self.reads_source(node):
            return None
        return self.handlers.find(node.id, node.name, node.type)

    def texts_in(self, element: str) -> set[str]:
        """The string constants in a step's handler, among which are the variables and fields that it reads."""
        handler = self.handler_of(element)
        codes = _codes(handler.function) if handler else ()
        return {each for code in codes for each in code.co_consts if isinstance(each, str)}

    def resources_of(self, handler: Handler) -> tuple[str, ...]:
        """A dispatcher often shares its file with a performer, and must not log in for that alone."""
        if handler.resources is not None:
            return handler.resources
        if handler is self.handlers.fallback or (self.dispatcher and not _mentions_resources(handler.function)):
            return ()
        return tuple(self.handlers.resources)

    def script_handler(self, step: RunScript) -> Handler:
        """A script that may act runs as a handler does."""
        return Handler(function=lambda task: self.program.run_script(step, task.vars))

    def reads_source(self, node: Node) -> bool:
        """Whether a step is the built-in `fetch_source`. A handler of the project's own takes its place."""
        if self.dispatcher is None or self.dispatcher.source is None or not is_named(node, "fetch_source"):
            return False
        return self.handlers.find(node.id, node.name, node.type) is self.handlers.fallback

    @property
    def has_file_source(self) -> bool:
        return any(self.reads_source(node) for node in self.program.diagram.handler_steps)

    def check_source(self) -> None:
        if self.has_file_source:
            check_source(self.project, self.name)

    def missing_handlers(self) -> list[Node]:
        steps = self.program.diagram.handler_steps
        return [n for n in steps if self.handlers.find(n.id, n.name, n.type) is None and not self.reads_source(n)]

    def at_version(self, diagram: Diagram) -> "Deployment":
        """The same role and handlers, for instances that began on another version of the diagram."""
        if diagram.language == "python" and self.settings.language != "python":
            raise CannotDeploy(
                f'That version is a Python diagram, and {SETTINGS_FILE} no longer says language = "python".'
            )
        return replace(self, program=load_program(diagram, script_engine=self.handlers.script_engine))

    def require_handlers(self) -> None:
        lines = []
        for node in self.missing_handlers():
            cure = f'Write one with @handler("{node.id}") in {self.settings.handlers or "a file named by `handlers`"}'
            if self.dispatcher is not None and is_named(node, "fetch_source"):
                cure += ", or set `source`"
            place = f"{self.program.diagram.process_of(node.id).name}:{node.line}"
            hint = did_you_mean(node.id, self.handlers.elements).replace("Did you mean", "Is it the one declared as")
            lines.append(f"{place}: the step '{node.label}' has no handler. {cure}.{hint}")
        if lines:
            raise CannotDeploy("\n".join(lines))


def load_performer(project: Project, queue: str, handlers: Handlers | None = None) -> Deployment:
    """Refuses a diagram that cannot run, or that the validator cannot prove."""
    from maestro_queues.lint.checking import lint_performer

    settings = project.queue(queue)
    if settings.performer is None:
        raise CannotDeploy(f"The queue '{queue}' has no performer in {SETTINGS_FILE}, so only outside robots drain it.")
    diagram = diagram_of(project, "performer", queue, handlers)
    program = load_program(diagram)
    if errors := [finding for finding in lint_performer(diagram, project, queue) if finding.severity == "error"]:
        raise CannotDeploy(f"The performer of the queue '{queue}' has errors:\n" + "\n".join(map(str, errors)))
    if handlers is None:
        handlers = load_handlers(project.root, settings.handlers)
    return Deployment(
        project=project, role="performer", name=queue, program=_with_engine(program, handlers), handlers=handlers
    )


def load_dispatcher(project: Project, name: str, handlers: Handlers | None = None) -> Deployment:
    """Pass empty `handlers` to start a dispatcher that some worker will run, without importing its code."""
    settings = project.dispatcher(name)
    program = load_program(diagram_of(project, "dispatcher", name, handlers))
    if handlers is None:
        handlers = load_handlers(project.root, settings.handlers)
    deployment = Deployment(
        project=project, role="dispatcher", name=name, program=_with_engine(program, handlers), handlers=handlers
    )
    if settings.queue is None and None in program.queue_names(deployment.bindings):
        raise CannotDeploy(
            f"{settings.diagram} adds items without naming a queue. Set `queue` in [dispatchers.{name}]."
        )
    return deployment


def load_deployments(project: Project, queues: Iterable[str] | None = None) -> list[Deployment]:
    """The performers of these queues; by default every performer, and every dispatcher too."""
    if queues is not None:
        return [load_performer(project, queue) for queue in dict.fromkeys(map(project.queue_name, queues))]
    performed = [name for name, settings in project.settings.queues.items() if settings.performer is not None]
    dispatchers = [load_dispatcher(project, name) for name in project.settings.dispatchers]
    return load_deployments(project, performed) + dispatchers


def diagram_of(project: Project, role: Role, name: str, handlers: Handlers | None = None) -> Diagram:
    """As it is in the project's files now, with the processes that it calls."""
    settings = project.queue(name) if role == "performer" else project.dispatcher(name)
    reference = settings.diagram if isinstance(settings, DispatcherSettings) else settings.performer
    file, process = split_reference(reference or "", project.root)
    # Named as in maestro.toml, since the name is stored, and read on other machines.
    diagram = replace(read_diagram(project.file(file), process=process, language=settings.language), name=file)
    use = Use(project=project, name=name, settings=settings, path=project.root / file)

    def has_handler(node: Node) -> bool:
        # The handlers' file is read and not imported, so whoever only starts a run arrives at the same version.
        return use.has_handler(node) or (handlers is not None and is_bound(handlers, node))

    return link(diagram, Folder(project.root), has_handler=has_handler, bindings=use.bindings)


def _with_engine(program: Program, handlers: Handlers) -> Program:
    """The project's code is imported only for a diagram that can run, so its script engine is known late."""
    if program.diagram.language != "python" or handlers.script_engine is None:
        return program
    return load_program(program.diagram, script_engine=handlers.script_engine)


def is_bound(handlers: Handlers, node: Node) -> bool:
    return handlers.find(node.id, node.name, node.type) is not handlers.fallback


def _mentions_resources(function: Any) -> bool:
    return any("resources" in code.co_names for code in _codes(function))


def _codes(function: Any) -> Iterator[CodeType]:
    """Its own, and that of the functions and comprehensions inside it."""
    code = function if inspect.iscode(function) else getattr(inspect.unwrap(function), "__code__", None)
    if code is not None:
        yield code
        for inner in filter(inspect.iscode, code.co_consts):
            yield from _codes(inner)
