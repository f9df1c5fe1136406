"""The bindings of a worker's deployments, with their secrets' values. Those are read once, when the worker starts."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from maestro_queues.diagram.graph import Diagram
from maestro_queues.project.redaction import Redactor
from maestro_queues.project.secrets import MissingSecret, Secret, replace_secrets
from maestro_queues.runtime.deployment import Deployment

# An address, so that it also does for a secret that is a whole URL.
_STAND_IN = "https://secret.invalid"


class Bindings:
    def __init__(self, deployments: Iterable[Deployment], *, read_secrets: bool) -> None:
        """Refuses with every secret that is missing."""
        self._read_secrets = read_secrets
        self._values: dict[Secret, str] = {}
        self._missing: dict[Secret, str] = {}
        self._by_deployment: dict[tuple[Deployment, Diagram], dict[str, Any]] = {}
        for deployment in deployments:
            self.of(deployment)
        if self._missing:
            raise MissingSecret("\n".join(self._missing.values()))
        # One for all, since queues that share a handlers file share its globals.
        self.redactor = Redactor(self._values.values())

    def of(self, deployment: Deployment, step: str | None = None) -> dict[str, Any]:
        """By id and by name, with the defaults of the process that the step is in."""
        process = deployment.program.diagram.process_of(step)
        if (known := self._by_deployment.get((deployment, process))) is None:
            overrides = {
                name: replace_secrets(value, partial(self._read, deployment, name))
                for name, value in deployment.written_bindings.items()
            }
            by_id = deployment.program.bindings(overrides, process)
            by_name = {each.name: by_id[each.id] for each in process.bindings.values() if each.name}
            known = self._by_deployment[deployment, process] = by_name | dict(by_id)
        return known

    def secrets_of(self, deployment: Deployment) -> tuple[str, ...]:
        """In the order of their sources."""
        found: set[Secret] = set()
        replace_secrets(deployment.written_bindings, found.add)
        return tuple(self._values[secret] for secret in sorted(found, key=Secret.model_dump_json))

    def _read(self, deployment: Deployment, name: str, secret: Secret) -> str:
        if not self._read_secrets:
            self._values[secret] = _STAND_IN
        if secret not in self._values:
            try:
                self._values[secret] = secret.read(deployment.project.root, f"The binding '{name}' has no value")
            except MissingSecret as error:
                self._missing.setdefault(secret, str(error))
        return self._values.get(secret, "")
