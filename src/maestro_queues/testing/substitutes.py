"""Handlers that stand in for a project's own during a test."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import wraps
from typing import Any

from maestro_queues.diagram.calls import relink
from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.errors import NotFound, did_you_mean
from maestro_queues.handlers.declaration import Handler
from maestro_queues.handlers.task import Task
from maestro_queues.runtime.deployment import Deployment


class Substitutes:
    def __init__(self) -> None:
        self._failures: list[BaseException] = []

    def bind(
        self,
        deployments: list[Deployment],
        element: str | None,
        type: str | None,
        function: Callable[[Task], Any],
        *,
        uses_resources: bool,
    ) -> list[Task]:
        """Put a function behind every step with this id, name or type. Returns the list that gathers its calls."""
        calls: list[Task] = []
        watched = self._watched(function, calls)
        deployments[:] = [_without_calls(each, element, type) for each in deployments]
        steps = [
            (deployment, node)
            for deployment in deployments
            for node in deployment.program.diagram.having(Behaviour.HANDLER, Behaviour.HTTP)
        ]
        wanted = element or type or ""
        names = {node: _names(node, element) for _, node in steps}
        chosen = [(deployment, node) for deployment, node in steps if wanted and wanted in names[node]]
        if not chosen:
            hint = did_you_mean(wanted, {name for each in names.values() for name in each})
            raise NotFound(
                f"No step that takes a handler has the {'id or name' if element else 'type'} '{wanted}'.{hint}"
            )
        for deployment, node in chosen:
            handlers = deployment.handlers
            original = handlers.find(node.id, node.name, node.type) or Handler(function=watched, resources=())
            used = deployment.resources_of(original) if uses_resources else ()
            # By id, which wins over however the original was bound.
            handlers.replace(replace(original, function=watched, element=node.id, type=None, resources=used))
        return calls

    def bind_resource(self, deployments: list[Deployment], name: str, function: Callable[..., Any]) -> None:
        known = [each.handlers for each in deployments]
        if not any(name in handlers.resources for handlers in known):
            hint = did_you_mean(name, {each for handlers in known for each in handlers.resources})
            raise NotFound(f"No handlers file declares the resource '{name}'.{hint}")
        for handlers in known:
            if name in handlers.resources:
                handlers.replace_resource(replace(handlers.resources[name], function=function))

    def raise_failure(self) -> None:
        """To the runtime a failed `assert` is only a failed step, so it is raised again in the test."""
        if self._failures:
            first, self._failures = self._failures[0], []
            raise first

    def _watched(self, function: Callable[[Task], Any], calls: list[Task]) -> Callable[[Task], Any]:
        async def finish(result: Awaitable[Any]) -> Any:
            try:
                return await result
            except BaseException as error:
                self._keep(error)
                raise

        @wraps(function, updated=())
        def call(task: Task) -> Any:
            calls.append(task)
            try:
                result = function(task)
            except BaseException as error:
                self._keep(error)
                raise
            return finish(result) if inspect.isawaitable(result) else result

        return call

    def _keep(self, error: BaseException) -> None:
        # pytest.fail() and pytest.raises() raise a class that pytest does not export.
        if isinstance(error, AssertionError) or type(error).__name__ == "Failed":
            self._failures.append(error)


def _names(node: Node, element: str | None) -> tuple[str, ...]:
    return (node.id, node.own_id, node.name) if element else (node.type or "",)


def _without_calls(deployment: Deployment, element: str | None, type: str | None) -> Deployment:
    """A step that is given a stand-in no longer runs its process or its decision."""
    diagram = deployment.program.diagram
    replaced = {
        call
        for call in (*diagram.called, *diagram.decisions)
        if (element or type) in _names(diagram.nodes[call], element)
    }
    if not replaced:
        return deployment
    targets = {step: target for step, target in diagram.dependencies.targets.items() if step not in replaced}
    own = parse_diagram(diagram.source, diagram.name)
    return deployment.at_version(relink(own, replace(diagram.dependencies, targets=targets)))
