"""How unlike the learned stone a slab is, in one member's eyes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Familiarity:
    """A Mahalanobis distance whose covariance is kept as a few main axes, so that it is small and quick."""

    centre: Floats
    scale: Floats
    axes: Floats
    """The directions in which learned stone varies, each weighted by how much of a step along it is forgiven."""

    def strangeness(self, features: Floats) -> float:
        """The distance from learned stone. The limit is folded into `scale`, so above 1 is unfamiliar."""
        offset = (features - self.centre) / self.scale
        # einsum does not wake BLAS's threads, which would go on spinning beside the next member.
        forgiven = np.einsum("af,f->a", self.axes, offset)
        return float(np.sqrt(np.maximum(np.square(offset).sum() - np.square(forgiven).sum(), 0)))
