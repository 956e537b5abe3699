"""Recordings with brief events at known times."""

import numpy as np

import kinetrust as kt
from kinetrust.data.dataset import Dataset

RATE = 10
CHANNELS = kt.simulate(people=1, seconds_per_class=4)[0].channels[:3]


def recording(subject, seconds, events, *, size=2.0, seed=0, name="day", **more):
    """Noise, with a jolt of `size` throughout each of the `events`, which are in seconds."""
    rng, n_samples = np.random.default_rng(seed), round(seconds * RATE)
    samples = rng.normal(0, 0.2, (3, n_samples)) + np.array([[0], [0], [1]])
    spans, last = [], 0
    for start, stop in (np.reshape(events, (-1, 2)) * RATE).round().astype(int).tolist():
        samples[0, start:stop] += size * rng.normal(size=stop - start)
        spans += [kt.Span(last, start, "walk"), kt.Span(start, stop, "fall")]
        last = stop
    spans = tuple(s for s in [*spans, kt.Span(last, n_samples, "walk")] if s.stop > s.start)
    return kt.Recording(name, subject, samples.astype("f4"), CHANNELS, RATE, spans, **more)


def study(people=6, *, size=2.0, seed=0, seconds=300, each=6):
    """Everyone but the last falls `each` times, at their own times."""
    rng, recordings = np.random.default_rng(seed), []
    for person in range(people):
        n_events = each * (person < people - 1)
        starts = (np.arange(n_events) + rng.uniform(0.2, 0.7, n_events)) * seconds / each
        events = np.add.outer(starts, [0, 2])
        recordings.append(recording(f"p{person}", seconds, events, size=size, seed=rng))
    return Dataset(tuple(recordings))


def evaluate(data, model="auto", **options):
    return kt.evaluate(kt.window(data), model, features="classic", **options)
