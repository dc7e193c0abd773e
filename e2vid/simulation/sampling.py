"""Random draws shared by the simulator's parts."""

from collections.abc import Sequence

import numpy as np

Range = tuple[float, float]


def log_uniform(rng: np.random.Generator, bounds: Range) -> float:
    """Even over ratios. A range that starts at 0 has no ratios, and is drawn evenly."""
    low, high = bounds
    return low * (high / low) ** rng.random() if low > 0 else rng.uniform(low, high)


def pick[Item](rng: np.random.Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]
