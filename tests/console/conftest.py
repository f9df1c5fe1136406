import pytest

from tests.console.shop import shop_served


@pytest.fixture
def page(browser):
    """Any error in the browser's console, or a request to another host, fails the test."""
    problems = []
    # The TLS proxy's certificate is its own.
    with browser.new_context(ignore_https_errors=True) as context:
        opened = context.new_page()
        opened.on("console", lambda message: message.type == "error" and problems.append(message.text))
        opened.on("pageerror", problems.append)
        opened.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        opened.on("request", lambda request: "//127.0.0.1:" in request.url or problems.append(request.url))
        yield opened
    assert problems == []


@pytest.fixture
def shop(tmp_path):
    with shop_served(tmp_path / "shop", f"sqlite:///{tmp_path / 'queues.db'}") as served:
        yield served


@pytest.fixture
def shop_on_each_database(tmp_path, database_url):
    with shop_served(tmp_path / "shop", database_url) as served:
        yield served
