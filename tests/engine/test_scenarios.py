from functools import partial

import pytest

from tests.engine.driver import MemoryRun
from tests.engine.scenarios import SCENARIOS


@pytest.mark.parametrize("reload", [False, True], ids=["straight", "reloaded"])
@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name, reload):
    SCENARIOS[name](partial(MemoryRun, reload=reload))
