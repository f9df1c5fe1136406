"""The spec of a process, or of one subprocess's body."""

from SpiffWorkflow.bpmn.specs.bpmn_process_spec import BpmnProcessSpec

from maestro_queues.engine.called_variables import CalledVariables
from maestro_queues.engine.element import Catchers, Element


class ProcessSpec(BpmnProcessSpec):
    def __init__(self, name: str, description: str, filename: str) -> None:
        super().__init__(name=name, description=description, filename=filename)
        # Spiff's closing tasks would take ids that a diagram may use. A scope ends when its last token does.
        self.task_specs.clear()
        self.called: CalledVariables | None = None
        """The variables of a called process."""
        self.starts: list[Element] = []
        self.watches: list[Element] = []
        """One for each event subprocess that a timer or a message starts."""
        self.catchers = Catchers()
        """The event subprocesses that an error starts."""
