import importlib.util
import os
import re
import signal
from contextlib import contextmanager

import pytest

from tests.faults.launcher import Program, until


@pytest.fixture(scope="session")
def built_designer():
    if importlib.util.find_spec("maestro_queues_designer") is None:
        (pytest.fail if os.environ.get("MAESTRO_TEST_EVERYTHING") else pytest.skip)("The designer is not installed")


@pytest.fixture
def design(built_designer, browser, tmp_path_factory):
    """`with design(folder) as page`: the real command, and its link opened on a laptop's screen.

    An error in the page, or a request to any other address, fails the test.
    """

    @contextmanager
    def opened(folder):
        problems = []
        command = ["design", "--no-browser", "--port", "0", "--project", folder]
        server = Program(command, tmp_path_factory.mktemp("design") / "server")
        try:
            link = until(lambda: re.search(r"((http://[^/]+/)#\S+)\n", server.out), "the link")
            with browser.new_context(viewport={"width": 1440, "height": 800}) as context:
                page = context.new_page()
                page.on("console", lambda message: _is_fault(message) and problems.append(message.text))
                page.on("pageerror", problems.append)
                page.on("request", lambda request: request.url.startswith(link[2]) or problems.append(request.url))
                page.goto(link[1])
                yield page
        finally:
            server.send(signal.SIGTERM)
            server.wait()
            print(server.log, *problems, sep="\n")
        assert (problems, server.code) == ([], 0)

    return opened


def _is_fault(message):
    """Chromium also logs the server's refusals, which the page then shows."""
    return message.type == "error" and not re.search("status of (409|422)", message.text)
