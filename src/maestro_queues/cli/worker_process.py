"""One of the processes of `work --processes`."""

import sys

from maestro_queues.worker.link import SupervisorLink

if __name__ == "__main__":
    # Before the slow imports, during which Ctrl-C would otherwise print a traceback from every process.
    link = SupervisorLink(int(sys.argv[1]))
    from maestro_queues.cli.commands.work import work_supervised
    from maestro_queues.cli.main import set_up_process

    set_up_process()
    # What handlers print is not a result.
    sys.stdout = sys.stderr
    work_supervised(link)
