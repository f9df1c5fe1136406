"""maestro.toml. No database and no BPMN."""

from maestro_queues.project.folder import SETTINGS_FILE, BadProject, Project, load_project
from maestro_queues.project.settings import DispatcherSettings, IntakeSettings, QueuePolicy, QueueSettings, Settings

__all__ = [
    "SETTINGS_FILE",
    "BadProject",
    "DispatcherSettings",
    "IntakeSettings",
    "Project",
    "QueuePolicy",
    "QueueSettings",
    "Settings",
    "load_project",
]
