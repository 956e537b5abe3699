"""Simulated infants, filmed from above, in which known limbs carry the label."""

import numpy as np

from kinetrust.data.dataset import Dataset
from kinetrust.data.layouts import LAYOUTS
from kinetrust.data.recording import Recording, Span
from kinetrust.data.windows import Origin
from kinetrust.runtime.arrays import Floats

RATE_HZ = 30.0
# In the second class these limbs lack the small, quick movements that all the others have.
PLANTED_PARTS = ("left arm", "right leg")
CLASSES = ("typical", "at risk")

# Each bone at rest, from its parent, in trunk lengths. The left side is mirrored for the right.
_BONES = {
    "head_top": (0, -0.3),
    "nose": (0, -0.25),
    "ear": (0.18, -0.03),
    "upper_neck": (0, -0.2),
    "thorax": (0, 0),
    "pelvis": (0, 1),
    "shoulder": (0.3, 0),
    "elbow": (0.3, 0.25),
    "wrist": (0.3, -0.2),
    "little_finger": (0.14, -0.02),
    "index_finger": (0.09, -0.12),
    "hip": (0.18, 0),
    "knee": (0.25, 0.4),
    "ankle": (-0.08, 0.45),
    "heel": (-0.04, 0.08),
    "little_toe": (0.18, 0.1),
    "big_toe": (0.12, 0.18),
}
_SWINGING = ("elbow", "wrist", "knee", "ankle")


def simulate_infants(*, people: int = 45, seconds: float = 7.5, seed: int = 0) -> Dataset:
    """Give one recording an infant, in pixels. Every third infant is of the second class."""
    layout, n_frames, recordings = LAYOUTS["infant29"], round(seconds * RATE_HZ), []
    for number in range(1, people + 1):
        rng, at_risk = np.random.default_rng([seed, number]), number % 3 == 0
        points = _move(n_frames, PLANTED_PARTS if at_risk else (), rng)
        # Points are complex numbers, so one product turns and scales the whole body.
        filmed = points * rng.normal(200, 20) * np.exp(1j * rng.normal(0, 0.08)) + 500 + 400j
        samples = np.stack([filmed.real, filmed.imag], axis=1).reshape(-1, n_frames)
        samples = (samples + rng.normal(0, 0.6, samples.shape)).astype(np.float32)
        name, spans = f"sim{number:02}", (Span(0, n_frames, CLASSES[at_risk]),)
        recordings.append(
            Recording(name, name, samples, layout.channels(2), RATE_HZ, spans, layout=layout)
        )
    return Dataset(tuple(recordings), origin=Origin("simulated infants", simulated=True))


def _move(n_frames: int, calm_parts: tuple[str, ...], rng: np.random.Generator) -> np.ndarray:
    layout, time = LAYOUTS["infant29"], np.arange(n_frames) / RATE_HZ

    def wander(low_hz: float, high_hz: float) -> Floats:
        rates, phases = rng.uniform(low_hz, high_hz, (6, 1)), rng.random((6, 1))
        return np.sin(2 * np.pi * (rates * time + phases)).sum(axis=0) / np.sqrt(3)

    points = np.zeros((len(layout.joints), n_frames), dtype=complex)
    angles = np.zeros(points.shape)
    for joint in sorted(range(len(points)), key=lambda joint: len(layout.chain(joint)))[1:]:
        name, parent = layout.joints[joint], layout.parents[joint]
        bone = name.removeprefix("left_").removeprefix("right_")
        angles[joint] = angles[parent] + 0.02 * wander(0.1, 0.5)
        if bone in _SWINGING:
            fidget = 0.01 if layout.parts[joint] in calm_parts else rng.uniform(0.07, 0.11)
            angles[joint] += rng.uniform(0.15, 0.3) * wander(0.1, 0.6) + fidget * wander(1.5, 3)
        across, down = _BONES[bone]
        rest = complex(-across if name.startswith("right") else across, down) * rng.normal(1, 0.04)
        points[joint] = points[parent] + rest * np.exp(1j * angles[joint])
    return points
