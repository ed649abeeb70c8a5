import numpy as np
import pytest

from automl_gym.report.aggregate import aggregate_rows, interquartile_mean, iqm_interval


def test_the_best_and_the_worst_quarter_of_the_runs_do_not_count():
    scores = {"a": [-90, 1, 2, 3], "b": [4, 5, 6, 900]}
    runs = [{"task": task, "method": "m", "score": score} for task in scores for score in scores[task]]
    (row,) = aggregate_rows(runs)
    assert (row["iqm"], row["tasks"], row["mean_score"]) == (3.5, 2, 831 / 8)


def test_the_gaps_between_tasks_are_not_taken_for_noise():
    assert iqm_interval([[0, 0, 0], [1, 1, 1]]) == [0.5, 0.5]
    assert iqm_interval([[0], [1]]) is None


@pytest.mark.parametrize("seeds", [2, 5])
@pytest.mark.parametrize("means", [[0.5], [0.2, 0.4, 0.5, 0.7, 0.9]])
def test_intervals_hold_the_true_value_as_often_as_they_claim(means, seeds):
    generator, means = np.random.default_rng(0), np.array(means)[:, None]
    truth = interquartile_mean(*generator.normal(means, 0.1, (len(means), 100_000)))
    samples = generator.normal(means, 0.1, (250, len(means), seeds))
    low, high = np.array([iqm_interval(list(sample), resamples=100) for sample in samples]).T
    assert 0.92 <= np.mean((low < truth) & (truth < high)) <= 0.99
