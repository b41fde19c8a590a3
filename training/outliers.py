"""Values such as -9999, which a historian writes for "no value", and which would stretch a sensor's range."""

import numpy as np
from numpy.typing import NDArray

RARE = 0.02  # the share of a sensor's values, at each end, that can be absurd
NEAR, FAR = 5, 50  # in widths of the rest
SENTINELS = (999, 9999, 99999, 999999, 32767, 32768, 65535)


def find_absurd(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which of one sensor's values lie far from the rest, with nothing in between. A long tail is not absurd."""
    known = values[~np.isnan(values)]
    if not len(known):
        return np.zeros(len(values), np.bool_)
    is_sentinel = np.isin(np.abs(np.trunc(values)), SENTINELS)
    plain = values[~is_sentinel & ~np.isnan(values)]
    low, high = quantiles(plain if len(plain) > len(known) / 2 else known, RARE, 1 - RARE)
    width = high - low or max(abs(high), 1)
    beyond = np.maximum(low - values, values - high) / width
    absurd = is_sentinel & (beyond > 1)
    # A pump that seldom runs has no width, and is not absurd when it does.
    if high > low and not ((beyond > NEAR) & (beyond <= FAR) & ~absurd).any():
        absurd |= beyond > FAR
    return np.asarray(absurd)


def quantiles(values: NDArray[np.float64], *shares: float) -> list[float]:
    """The nearest values, or NaN if there are none. For each of many sensors, np.quantile takes ten times as long."""
    ordered = np.sort(values)
    return [float(ordered[round(share * (len(values) - 1))]) if len(values) else np.nan for share in shares]
