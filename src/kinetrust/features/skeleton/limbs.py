"""Limb lengths and height, averaged over a clip, over its halves, its thirds, and so on."""

from itertools import pairwise

from kinetrust.data.features import Feature, FeaturePlan, FeatureSet
from kinetrust.data.layout import Layout
from kinetrust.data.modality import Skeletons
from kinetrust.features.operators import times
from kinetrust.features.sensor.block import Array
from kinetrust.features.skeleton.body import as_points, frame_numbers, length
from kinetrust.runtime.errors import InputError


class LimbFeatures:
    """Gives one block of columns for each of the T(T+1)/2 segments: every limb, then the height.

    The height is the sum of the limbs from the head down to an ankle, averaged over both sides,
    so it holds for a person who is not standing straight. A layout without those has none.
    """

    def __init__(self, layout: Layout, divisions: int = 5) -> None:
        if not layout.limbs:
            raise InputError("Limb lengths need to know which joints connect. Give a --layout.")
        self.layout = layout
        self.segments = [
            (part, parts) for parts in range(1, divisions + 1) for part in range(parts)
        ]
        self.height_shares = _height_shares(layout)
        names = layout.joints
        measures: list[tuple[str, tuple[str, ...]]] = [
            (f"{names[a]} to {names[b]}", (names[a], names[b])) for a, b in layout.limbs
        ]
        if self.height_shares:
            path = dict.fromkeys(
                names[j] for limb in self.height_shares for j in layout.limbs[limb]
            )
            measures.append(("height", tuple(path)))
        self.features = tuple(
            Feature(
                f"{name.replace(' ', '_')}.length_{part + 1}_of_{parts}",
                f"{name.replace('_', ' ')}, "
                f"{f'in part {part + 1} of {parts}' if parts > 1 else 'over the whole clip'}",
                sources,
                name.replace("_", " "),
                "length",
            )
            for part, parts in self.segments
            for name, sources in measures
        )

    def per_frame(self, x: Array) -> Array:
        """Give (clips, frames, measures)."""
        xp, points = x.__array_namespace__(), as_points(x, self.layout)
        first, second = (
            xp.take(points, xp.asarray(ends), axis=2)
            for ends in zip(*self.layout.limbs, strict=True)
        )
        limbs = length(first - second)[..., 0]
        if not self.height_shares:
            return limbs
        parts = [limbs[..., limb : limb + 1] * share for limb, share in self.height_shares.items()]
        return xp.concat([limbs, sum(parts[1:], parts[0])], axis=-1)

    def __call__(self, x: Array) -> Array:
        xp, lengths = x.__array_namespace__(), self.per_frame(x)
        numbers, seen = frame_numbers(lengths), ~xp.isnan(lengths)
        part, parts = (xp.asarray(column)[:, None] for column in zip(*self.segments, strict=True))
        # A frame belongs to the segment in which its middle lies.
        middles, whole = (2 * numbers + 1) * parts, 2 * (numbers[-1] + 1)
        inside = xp.astype((middles > part * whole) & (middles <= (part + 1) * whole), x.dtype)
        sums = times(inside, xp.where(seen, lengths, 0.0))
        counts = times(inside, xp.astype(seen, x.dtype))
        means = sums / xp.where(counts > 0, counts, xp.nan)
        return xp.reshape(means, (-1, len(self.features)))


def _height_shares(layout: Layout) -> dict[int, float]:
    """Give each limb's weight in the height, by its place among the limbs."""
    head, ankles = layout.find("head_top", "head", "nose"), layout.find("left_ankle right_ankle")
    places = {frozenset(limb): place for place, limb in enumerate(layout.limbs)}
    shares: dict[int, float] = {}
    for ankle in ankles if head else []:
        chains = [layout.chain(joint) for joint in (head[0], ankle)]
        if chains[0][-1] != chains[1][-1]:
            return {}
        down, up = ({places[frozenset(pair)] for pair in pairwise(chain)} for chain in chains)
        for limb in sorted(down ^ up):
            shares[limb] = shares.get(limb, 0) + 0.5
    return shares


def _build(plan: FeaturePlan) -> LimbFeatures:
    assert plan.modality.layout
    return LimbFeatures(plan.modality.layout)


LIMBS = FeatureSet(
    name="limbs",
    description="limb lengths and heights, averaged over its segments,",
    modality=Skeletons,
    build=_build,
)
