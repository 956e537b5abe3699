"""Simulated hours of an accelerometer, in g: on a body, and on a table."""

import numpy as np
import polars as pl

RATE_HZ = 20


class Wearer:
    """Each method gives some minutes, shaped (3, samples)."""

    def __init__(self, seed=0, rate_hz=RATE_HZ, noise_g=0.004):
        self.rng, self.rate_hz, self.noise_g = np.random.default_rng(seed), rate_hz, noise_g

    def direction(self):
        vector = self.rng.normal(size=(3, 1))
        return vector / np.linalg.norm(vector)

    def table(self, minutes, down=None):
        noise = self.rng.normal(0, self.noise_g, (3, round(minutes * 60 * self.rate_hz)))
        return noise + (self.direction() if down is None else np.reshape(down, (3, 1)))

    def walking(self, minutes, hz=1.8):
        still = self.table(minutes, (0, 1, 0))
        phase = 2 * np.pi * hz * np.arange(still.shape[1]) / self.rate_hz
        return still + 0.3 * np.array([np.sin(phase / 2), np.sin(phase), np.cos(phase)])

    def breathing(self, minutes, depth_g=0.006):
        """Far stiller than van Hees's threshold."""
        still = self.table(minutes)
        phase = 2 * np.pi * self.rng.uniform(0.2, 0.3) * np.arange(still.shape[1]) / self.rate_hz
        return still + depth_g * np.sin(phase) * self.direction()

    def sitting(self, minutes):
        """No breath reaches the sensor, but the sitter fidgets every few minutes."""
        still = self.table(minutes)
        for minute in np.arange(2, minutes - 1, 6):
            fidget = still[:, round(minute * 60 * self.rate_hz) :][:, : 3 * self.rate_hz]
            fidget += self.rng.normal(0, 0.05, fidget.shape)
        return still

    def night(self, minutes):
        """No breath reaches the sensor, but the sleeper turns over."""
        parts = []
        while sum(part.shape[1] for part in parts) < minutes * 60 * self.rate_hz:
            parts += [self.table(self.rng.uniform(5, 50)), self.walking(0.1)]
        return np.hstack(parts)[:, : round(minutes * 60 * self.rate_hz)]


def acc_frame(*parts, **columns):
    x, y, z = np.hstack(parts)
    return pl.DataFrame({"acc_x": x, "acc_y": y, "acc_z": z}).with_columns(
        pl.lit(pl.Series(v) if np.ndim(v) else v).alias(name) for name, v in columns.items()
    )


def labelled_frame(subject, *parts):
    """`parts` are pairs of a label and its samples."""
    return pl.concat(acc_frame(part, subject=subject, label=label) for label, part in parts)
