"""Whether a stream's device is worn, judged from the past alone."""

import numpy as np

from kinetrust.data.modality import Counts
from kinetrust.data.recording import Recording
from kinetrust.data.units import conversion_factor
from kinetrust.deployment.contract import Contract
from kinetrust.preprocessing.stillness import BLOCK_S, Blocks, accelerometers, is_still
from kinetrust.preprocessing.wear import SLEEP_MIN, STILL_MIN, unworn_blocks, unworn_in_counts
from kinetrust.runtime.arrays import Floats

# Enough of the past for each rule.
_COUNTS_S, _BLOCKS = 60 * (SLEEP_MIN + 60), 3 * 60 * STILL_MIN // BLOCK_S


class WearMonitor:
    """Applies the rules of whole recordings to the last hours of a stream."""

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._held: Floats = np.empty((len(contract.channels), 0), np.float32)
        factors = {
            tuple(rows): conversion_factor("acc", contract.channels[rows[0]].unit)
            for rows in accelerometers(contract.channels)
        }
        self._factors = {rows: g for rows, g in factors.items() if g and contract.rate_hz >= 1}
        self._blocks: dict[tuple[int, ...], Blocks] = {}
        self._was_unworn = False

    def is_unworn(self, window: Floats) -> bool:
        """Take each window in turn. One that moves is worn at once."""
        contract = self._contract
        is_counts = isinstance(contract.modality, Counts)
        if not contract.marks_wear or not (is_counts or self._factors):
            return False
        has_begun = self._held.size or self._blocks
        self._held = np.hstack([self._held, window[:, -contract.hop_samples * bool(has_begun) :]])
        if is_counts:
            self._held = self._held[:, -max(2, round(_COUNTS_S * contract.rate_hz)) :]
            past = Recording("", "", self._held, contract.channels, contract.rate_hz)
            start, stop = [(0, 0), *unworn_in_counts(past).tolist()][-1]
            return bool(stop == len(past) and stop - start >= window.shape[1])
        if self._held.shape[1] >= BLOCK_S * round(contract.rate_hz):
            self._add_blocks()
        return self._was_unworn and all(
            is_still(window[[*rows]].std(axis=1) * g) for rows, g in self._factors.items()
        )

    def _add_blocks(self) -> None:
        for rows, factor in self._factors.items():
            new = Blocks.of(self._held[[*rows]], self._contract.rate_hz, factor)
            earlier = self._blocks.get(rows)
            self._blocks[rows] = earlier.followed_by(new, _BLOCKS) if earlier else new
        self._held = self._held[:, self._held.shape[1] // new.size * new.size :]
        self._was_unworn = all(
            is_still(blocks.spreads[:, -1]) and unworn_blocks(blocks)[-1]
            for blocks in self._blocks.values()
        )
