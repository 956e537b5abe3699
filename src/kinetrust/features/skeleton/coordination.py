"""The default features of skeletons: `motion`, with how the main joints move together.

A walk begins anywhere in its cycle, so the course of a position over the clip is mostly noise. What
stands in its place here does not depend on where a cycle begins.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations, product

import numpy as np

from kinetrust.data.features import Feature, FeaturePlan, FeatureSet
from kinetrust.data.layout import SECOND, Layout, joint_key
from kinetrust.data.modality import Skeletons
from kinetrust.features.operators import pick, times
from kinetrust.features.sensor.block import FLOOR, Array
from kinetrust.features.skeleton import motion
from kinetrust.features.skeleton.body import length, mean_seen, side_by_side
from kinetrust.features.skeleton.facing import with_orientation
from kinetrust.features.skeleton.kinematics import SLOW, STILL, Kinematics, spread
from kinetrust.features.skeleton.motion import Columns, MotionFeatures, Skeleton

# By their usual names, then by those of animation rigs and of markers.
_MAIN = {
    "head": "head nose top_head lfhd",
    "elbow": "{side}_elbow {side}_fore_arm {s}elb",
    "wrist": "{side}_wrist {side}_hand {s}wra",
    "knee": "{side}_knee {side}_leg {s}kne",
    "ankle": "{side}_ankle {side}_foot {s}ank",
}
_N_MAIN, _FEWEST_MAIN = 9, 4
_SIGNS = {-1: "-", 1: "+"}
# Arms draw finer paths than legs do.
_WAVES, _ARM_WAVES = 8, 12
_STEADY_S, _NEXT_S = 0.07, 0.27
# In trunk lengths a second squared: below this, acceleration is mostly jitter.
_GENTLE = 1.0


def main_joints(layout: Layout, *kinds: str) -> list[int]:
    """Give the head, elbows, wrists, knees and ankles of each body, or some kinds of them.

    A layout without those gets as many joints from all over it, whatever the kinds.
    """
    if len(_named_joints(layout, _MAIN)) >= _FEWEST_MAIN:
        return _named_joints(layout, kinds or _MAIN)
    return sorted({*np.linspace(0, len(layout.joints) - 1, _N_MAIN).round().astype(int).tolist()})


def _named_joints(layout: Layout, kinds: Iterable[str]) -> list[int]:
    found = []
    for person, kind, side in product(("", SECOND), kinds, ("left", "right")):
        names = _MAIN[kind].format(side=side, s=side[0]).split()
        found += layout.find(*(joint_key(f"{person} {name}") for name in names))
    return list(dict.fromkeys(found))


def courses(s: Skeleton) -> Iterator[Columns]:
    arms = _named_joints(s.layout, ["elbow", "wrist"])
    rest = [mover for mover in (*main_joints(s.layout), s.movers[-1]) if mover not in arms]
    for movers, n_waves in [(arms, _ARM_WAVES), (rest, _WAVES)]:
        names = s.of_movers("heading", s.along_axes("{} heading"), n_waves, movers)
        yield Columns(names, partial(_course, movers, n_waves))


def _course(movers: list[int], n_waves: int, k: Kinematics) -> Array:
    return k.waves(k.of(k.course, movers), n_waves)


def successions(s: Skeleton) -> Iterator[Columns]:
    """Which way a joint goes next, which tells strokes to and fro from a single one."""
    movers, pairs = main_joints(s.layout), list(product(range(len(s.axes)), repeat=2))
    measures = [f"{s.axes[i]} then {s.axes[j]} movement" for i, j in pairs]

    def compute(k: Kinematics) -> Array:
        now = k.of(k.course, movers)
        later = k.later(now, _NEXT_S)
        return k.waves(k.xp.stack([pick(now, i) * pick(later, j) for i, j in pairs], axis=-1))

    yield Columns(s.of_movers("turning", measures, 0, movers), compute)


def stretching(s: Skeleton) -> Iterator[Columns]:
    """When a wrist moves away from its shoulder, or an ankle from its hip."""
    chains = map(s.layout.chain, _named_joints(s.layout, ["wrist", "ankle"]))
    pairs = [(chain[0], chain[2]) for chain in chains if len(chain) > 2]
    measures = {
        f"{name}_{wave}": f"{name.replace('_', ' ')} {motion.course_in_words(wave)}"
        for name in ("stretching", "stretching_or_bending")
        for wave in range(6)
    }

    def compute(k: Kinematics) -> Array:
        rate = k.slope(length(k.between(pairs)))
        rate = rate / (k.xp.abs(rate) + SLOW)
        return k.waves(k.xp.concat([rate, k.xp.abs(rate)], axis=-1), 6)

    yield Columns(s.of_pairs("reach", measures, pairs), compute)


def compass(s: Skeleton) -> Iterator[Columns]:
    """How much of the movement goes along each axis and each diagonal, either way."""
    movers, n_axes = main_joints(s.layout), len(s.axes)
    ways = [way for way in product((-1, 0, 1), repeat=n_axes) if np.abs(way).sum() in (1, n_axes)]
    units = np.transpose(ways) / np.linalg.norm(ways, axis=1)
    measures = [
        " ".join(
            ["movement", *(_SIGNS[n] + axis for axis, n in zip(s.axes, way, strict=True) if n)]
        )
        for way in ways
    ]

    def compute(k: Kinematics) -> Array:
        xp, course = k.xp, k.of(k.course, movers)
        along = times(course, xp.asarray(units, dtype=course.dtype))
        # Twice its positive part, in a way that keeps a hidden joint's NaN.
        along = along + xp.abs(along)
        waves = k.waves(along * along * along / 8, 3)
        return xp.concat([xp.sqrt(waves[..., :1] + STILL**2), waves[..., 1:]], axis=-1)

    yield Columns(s.of_movers("direction", measures, 3, movers), compute)


def timing(s: Skeleton) -> Iterator[Columns]:
    """The signed area that two coordinates enclose: for waves, the sine of the first one's lead."""
    movers = main_joints(s.layout, "head", "wrist", "ankle") or main_joints(s.layout)
    coordinates = list(product((s.names[mover] for mover in movers), s.axes))
    size = len(coordinates)
    upper = [i * size + j for i, j in combinations(range(size), 2)]
    features = []
    for (first, one), (second, other) in combinations(coordinates, 2):
        sources = tuple(dict.fromkeys([first, second]))
        words = f"how far the {first}’s {one} movement leads the {second}’s {other}"
        features.append(
            Feature(
                f"{first}+{second}.{one}_leads_{other}",
                words.replace("_", " "),
                sources,
                " to ".join(sources).replace("_", " "),
                "timing",
            )
        )

    def compute(k: Kinematics) -> Array:
        xp, places, velocity = k.xp, k.of(k.places, movers), k.of(k.velocity, movers)
        first = _standardised(places - mean_seen(places, axis=1), STILL)
        second = _standardised(velocity, SLOW / 2)
        is_seen = ~xp.isnan(mean_seen(k.speed, axis=2)[..., 0])
        n_frames = xp.sum(xp.astype(is_seen, first.dtype), axis=1, keepdims=True) + FLOOR
        products = times(xp.matrix_transpose(first), second) / n_frames
        areas = xp.reshape(products - xp.matrix_transpose(products), (-1, size * size))
        return xp.take(areas, xp.asarray(upper), axis=1)

    yield Columns(features, compute)


def _standardised(values: Array, least: float) -> Array:
    """Give (clips, frames, coordinates). A hidden frame is 0, and a joint never seen is NaN."""
    xp = values.__array_namespace__()
    size = xp.sqrt(mean_seen(values * values, axis=1) + least**2)
    return side_by_side(xp.where(xp.isnan(values), 0.0, values) / size)


def distances(s: Skeleton) -> Iterator[Columns]:
    centre = s.layout.find("pelvis", "hips")
    pairs = list(combinations(dict.fromkeys([*main_joints(s.layout), *centre]), 2))

    def compute(k: Kinematics) -> Array:
        apart = length(k.between(pairs))
        return k.xp.concat([mean_seen(apart, axis=1), k.xp.log(spread(apart) + STILL)], axis=-1)

    measures = {"average": "average distance", "spread": "spread of the distance"}
    yield Columns(s.of_pairs("reach", measures, pairs), compute)


def smoothness(s: Skeleton) -> Iterator[Columns]:
    names = s.of_movers("smoothness", s.along_axes("{} acceleration"))
    yield Columns(names, lambda k: k.xp.log(spread(k.slope(k.velocity)) + _GENTLE))
    names = s.of_movers("smoothness", s.along_axes("{} steadiness"))
    yield Columns(names, lambda k: k.waves(k.course * k.later(k.course, _STEADY_S)))


_FAMILIES = (
    partial(motion.positions, n_waves=1),
    courses,
    compass,
    motion.turning,
    successions,
    motion.speeds,
    motion.directions,
    motion.spreads,
    smoothness,
    timing,
    distances,
    stretching,
    motion.proportions,
    motion.upright,
)


def _build(plan: FeaturePlan) -> MotionFeatures:
    return MotionFeatures(_FAMILIES, plan)


COORDINATION = FeatureSet(
    name="coordination",
    description="features of how its joints move, alone and together,",
    modality=Skeletons,
    build=_build,
    adapt=with_orientation,
    adds_measures=True,
)
