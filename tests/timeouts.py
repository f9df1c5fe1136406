"""A short time-out for the calls that are meant to hang, which a slow machine cannot bring upon the others."""

from datetime import timedelta

from maestro_queues.worker.execution import Execution


def time_out_only(hangs, replace=setattr):
    """Give an hour to each call whose task `hangs` does not accept. In a test's process, pass `monkeypatch.setattr`."""
    make = Execution.__init__

    def made(execution, *arguments):
        make(execution, *arguments)
        if execution.timeout is not None and not hangs(execution.task):
            execution.timeout = timedelta(hours=1)

    replace(Execution, "__init__", made)
