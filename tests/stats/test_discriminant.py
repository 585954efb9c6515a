import numpy as np

from surveypca.stats.discriminant import predict_groups_out_of_fold


def test_accuracy_matches_bayes_rate():
    rng = np.random.default_rng(0)
    group_index, noise = rng.integers(2, size=20_000), rng.standard_normal((20_000, 3))
    for mean_difference, expected_accuracy in ((2, 0.8413), (0, 0.5)):  # Φ(mean_difference / 2)
        points = noise + np.outer(group_index, [mean_difference, 0, 0])
        predicted_groups = predict_groups_out_of_fold(
            points, np.ones(len(group_index)), group_index, np.arange(len(group_index)), seed=1
        )
        assert abs((predicted_groups == group_index).mean() - expected_accuracy) < 0.012
