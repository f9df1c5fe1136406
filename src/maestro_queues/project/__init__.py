"""maestro.toml. No database and no BPMN."""

from maestro_queues.project.folder import Project, load_project

__all__ = ["Project", "load_project"]
