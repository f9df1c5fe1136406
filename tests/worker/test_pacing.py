import pytest

from maestro_queues.worker.pacing import Pacing


@pytest.mark.parametrize(
    ("step", "commit", "expected"),
    [(0.0001, 0.001, 64), (0.05, 0.001, 4), (0.05, 0.02, 64), (60, 0.001, 1)],
    ids=["quick handlers", "slow handlers", "a slow disk", "very slow handlers"],
)
def test_results_are_spread_over_commits_only_when_commits_are_cheap_beside_handlers(step, commit, expected):
    pacing = Pacing()
    assert pacing.results_per_commit(64) == 64
    for _ in range(100):
        pacing.step_took(step)
        pacing.commit_took(commit)
    assert pacing.results_per_commit(64) == expected
