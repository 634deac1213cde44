import numpy as np
import pytest
from scipy import stats

from taskdenoise.evaluation.observers import empirical_auc
from taskdenoise.evaluation.results import LesionResult, Row


def result(*d_primes, reach=0.05, auc=0.9):
    """A lesion whose d' is 2 in the input, and these at sigma 0, 1 and so on."""

    def row(method, sigma, value):
        gain = value - 2
        return Row("it", method, sigma, value, 0, 0, auc, gain, gain - reach, gain + reach, *[None] * 3, 0, 0, 0, 1)

    rows = [row("none", 0, 2), *(row("fast", sigma, value) for sigma, value in enumerate(d_primes))]
    return LesionResult("it", {}, rows=rows, best_sigma=np.argmax(d_primes), method="fast", look="natural")


@pytest.mark.parametrize(
    ("found", "start", "amount", "advice"),
    [
        (result(2.4, 2.2), "Better", "by 20%", "keep these settings"),
        (result(2.02, 2.6), "No different", "+1%", "try sigma 1"),
        (result(2.2, 2.0, reach=0.3), "No different", "+10%", "if you prefer"),
        (result(1.0, 1.5), "Worse", "by 50%", "lower the strength or read the input"),
        (result(1.5, auc=1.0), "No different", "2.00 to 1.50", "lower its contrast"),
        (result(1.5, 2.0), "Worse", "by 25%", "set sigma 1"),
    ],
)
def test_the_first_sentence_says_what_happened_by_how_much_and_what_to_do(found, start, amount, advice):
    first = found.verdict_at(0.2).split(". ")[0]
    assert first.startswith(f"{start}: ") and amount in first and advice in first


def test_a_best_sigma_that_is_worse_than_the_input_comes_with_a_warning():
    assert "lowers this lesion's detectability by 25%" in result(1.0, 1.5).best_sigma_warning
    assert "may be chance" in result(1.0, 1.96).best_sigma_warning
    assert not result(1.0, 2.0).best_sigma_warning


def test_the_auc_counts_pairs_whatever_the_scores_distribution(rng):
    present, absent = rng.geometric(0.2, 70), rng.geometric(0.4, 50)
    assert empirical_auc(present, absent) == pytest.approx(stats.mannwhitneyu(present, absent).statistic / 3500)
