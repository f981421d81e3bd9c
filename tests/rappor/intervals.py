"""The check of confidence intervals on seeded simulations. It fails if they are too narrow or too wide."""

import numpy as np


def assert_calibrated(pairs, least=0.92, widest=1.5):
    """`pairs` has (row, truth). Intervals may be `widest` times as wide as the estimates' errors call for."""
    share, low, high, truth = np.transpose([(row.share, row.ci_low, row.ci_high, x) for row, x in pairs])
    coverage = np.mean((low <= truth) & (truth <= high))
    assert coverage >= least, f"{coverage:.1%} of {len(truth)} intervals cover"
    width = np.mean(high - low) / (2 * 1.96 * np.sqrt(np.mean((share - truth) ** 2)))
    assert width < widest, f"the intervals are {width:.2f} times as wide as they need be"
    assert 3 * width > widest, "intervals three times as wide would pass too"
