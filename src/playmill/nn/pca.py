"""Finds the principal components of the vector fields of observations."""

import logging

import numpy as np

from playmill.nn.preprocessor import Preprocessor
from playmill.utils.array_types import Float32Array
from playmill.utils.distributed import ProcessGroup

_SAMPLES = 16_384

_log = logging.getLogger("playmill")


class PCAFitter:
    """Columns that the encoder normalises are standardised first, and the others only centred."""

    def __init__(self, encoder: Preprocessor, group: ProcessGroup) -> None:
        self._encoder, self._group = encoder, group
        self._seen: list[Float32Array] = []

    def add(self, observations: Float32Array) -> bool:
        """Once there are enough, give the encoder its projection and say so. Its statistics must be of the same."""
        encoding = self._encoder.transform
        self._seen.append(observations[:, encoding.projected])
        if (samples := self._group.all_reduce_scalars(sum(map(len, self._seen)))[0]) < _SAMPLES:
            return False
        shift, gain, limit = (array[encoding.projected] for array in (encoding.shift, encoding.gain, encoding.limit))
        scaled = np.clip((np.concatenate(self._seen) - shift) * gain, -limit, limit).astype(np.float64)
        self._group.all_reduce(products := scaled.T @ scaled)
        variances, axes = np.linalg.eigh(products / samples)
        count = encoding.projection.shape[1]
        kept, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
        axes = axes * np.sign(axes[abs(axes).argmax(axis=0), np.arange(count)])  # an axis has two directions
        encoding.projection[:] = axes / (np.sqrt(kept.mean()) if kept.mean() > 1e-12 else 1.0)
        self._group.broadcast(encoding.projection)  # two machines may pick other axes of equal variance
        share = kept.sum() / variances.sum() if variances.sum() > 0 else 1.0
        _log.info(f"{count} principal components of {len(variances)} keep {share:.1%} of the variance in early play.")
        return True
