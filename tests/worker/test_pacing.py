import pytest

from maestro_queues.worker.pacing import Pacing


@pytest.mark.parametrize(
    ("step", "commit", "expected"),
    [(0.00005, 0.001, 64), (0.05, 0.003, 4), (0.05, 0.02, 21), (60, 0.001, 1), (0.05, 0, 1)],
    ids=["quick handlers", "slow handlers", "a slow disk", "very slow handlers", "a coarse clock"],
)
def test_results_are_spread_over_commits_as_far_as_handlers_are_slow_beside_them(step, commit, expected):
    pacing = Pacing()
    assert pacing.results_per_commit(64) == 64
    for _ in range(100):
        pacing.step_took(step)
        pacing.commit_took(commit)
    assert pacing.results_per_commit(64) == expected
