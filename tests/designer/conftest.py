import importlib.util
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="session")
def built_designer():
    if importlib.util.find_spec("maestro_queues_designer") is None:
        (pytest.fail if os.environ.get("MAESTRO_TEST_EVERYTHING") else pytest.skip)("The designer is not installed")


@pytest.fixture(scope="module")
def browser(built_designer):
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=30_000)
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("MAESTRO_TEST_EVERYTHING") else pytest.skip)("Chromium is not on PATH")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=program, args=QUIET) as running:
        yield running


@pytest.fixture
def design(browser):
    """`with design(folder) as page`: the real command, and its link opened on a laptop's screen.

    An error in the page, or a request to any other address, fails the test.
    """

    @contextmanager
    def opened(folder):
        problems = []
        command = [sys.executable, "-m", "maestro_queues", "design", "--no-browser", "--port", "0", "--project", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                link = next(found for line in server.stdout if (found := re.search(r"(http://[^/]+/)#\S+", line)))
                with browser.new_context(viewport={"width": 1440, "height": 800}) as context:
                    page = context.new_page()
                    page.on("console", lambda message: _is_fault(message) and problems.append(message.text))
                    page.on("pageerror", problems.append)
                    page.on("request", lambda request: request.url.startswith(link[1]) or problems.append(request.url))
                    page.goto(link[0])
                    yield page
            finally:
                server.terminate()
                print(*problems, sep="\n")
        assert (problems, server.returncode) == ([], 0)

    return opened


def _is_fault(message):
    """Chromium also logs the server's refusals, which the page then shows."""
    return message.type == "error" and not re.search("status of (409|422)", message.text)
