import pytest

from tests.console.shop import shop_served


@pytest.fixture
def shop(tmp_path):
    with shop_served(tmp_path / "shop", f"sqlite:///{tmp_path / 'queues.db'}") as served:
        yield served


@pytest.fixture
def shop_on_each_database(tmp_path, database_url):
    with shop_served(tmp_path / "shop", database_url) as served:
        yield served
