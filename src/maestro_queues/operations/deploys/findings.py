"""What a check of a deploy reports."""

from typing import Any, Literal

from pydantic import Field, computed_field

from maestro_queues.operations.views import View
from maestro_queues.runtime.deployment import Role

NAMED = 10
"""How many items or instances a finding names."""


class DeployFinding(View):
    kind: Literal["cannot_start", "stranded", "unserved_queue", "repeated_step", "binding", "refused_items"]
    harm: bool = True
    role: Role = "performer"
    name: str
    """Of the queue or the dispatcher."""
    version: str | None = None
    """Of the stored diagram."""
    message: str
    cure: str | None = None
    count: int = 0
    """Of the instances or items that it concerns. The first few are named."""
    item_ids: list[int] = Field(default_factory=list)
    instance_ids: list[str] = Field(default_factory=list)


class RuleChange(View):
    queue: str
    setting: str
    before: Any
    after: Any
    consequence: str | None = None


class DeployCheck(View):
    database: str
    upgrades_from: str | None
    """The database's format, if the deploy would upgrade it."""
    new_queues: list[str]
    rules: list[RuleChange]
    findings: list[DeployFinding]
    """Harm comes first."""
    more_findings: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def harm(self) -> bool:
        return any(each.harm for each in self.findings)
