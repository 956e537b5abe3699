"""The loops over a CWA file's samples, compiled."""

import numpy as np

from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.compiling import compiled


@compiled
def unpack(words: Ints, counts: Ints, out: Floats) -> None:
    """Decode to g an AX3's packed samples: three signed 10-bit values and their 2-bit exponent.

    They go into `out` from its second column on.
    """
    row = 1
    for block in range(len(words)):
        n_samples, packed = counts[block], words[block]
        x, y, z = out[0, row:], out[1, row:], out[2, row:]
        for i in range(n_samples):
            word = packed[i]
            step = np.float32(np.int32(1) << ((word >> 30) & 3)) * np.float32(1 / 256)
            x[i] = np.float32(np.int32(word << 22) >> 22) * step
            y[i] = np.float32(np.int32(word << 12) >> 22) * step
            z[i] = np.float32(np.int32(word << 2) >> 22) * step
        row += n_samples


@compiled
def interpolate(samples: Floats, rows: Floats, ticks: Floats, out: Floats) -> None:
    """Fill one channel, `out`, by cubic Hermite interpolation, as `resample` would.

    Row `rows[i]` of `samples` belongs at column `ticks[i]` of `out`, and those between are evenly
    spaced. `samples` must reach one row before and two rows beyond every column.
    """
    column, n_columns = 0, len(out)
    for knot in range(len(rows) - 1):
        slope = (rows[knot + 1] - rows[knot]) / (ticks[knot + 1] - ticks[knot])
        stop = n_columns if knot == len(rows) - 2 else min(int(ticks[knot + 1]) + 1, n_columns)
        while column < stop:
            place = rows[knot] + (column - ticks[knot]) * slope
            left = int(place)
            # Until the clocks have slipped by a whole row, rows and columns advance together,
            # and such a loop is vectorised.
            share, slip = place - left, slope - 1
            room = (1 - share if slip > 0 else share) / max(abs(slip), 1e-9)
            n_together = min(int(room) + 1, stop - column, len(samples) - left - 2)
            source, target = samples[left - 1 :], out[column:]
            for i in range(n_together):
                t = np.float32(share) + np.float32(slip) * np.float32(np.int32(i))
                rest, first, second = np.float32(1) - t, source[i + 1], source[i + 2]
                # Written in differences, so that a flat signal stays exactly flat.
                bulge = rest * (second - source[i]) - t * (source[i + 3] - first)
                rise = t * (rest + rest + np.float32(1)) * (second - first)
                target[i] = first + t * (rise + np.float32(0.5) * rest * bulge)
            column += max(n_together, 1)
