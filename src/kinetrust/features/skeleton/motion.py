"""Features of how each joint moves, and of the body's proportions, in families of columns.

Any number of frames gives the same columns.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations, combinations_with_replacement, product
from typing import NamedTuple

from kinetrust.data.features import Feature, FeaturePlan, FeatureSet
from kinetrust.data.layout import WHOLE_BODY
from kinetrust.data.modality import Skeletons
from kinetrust.features.operators import pick
from kinetrust.features.sensor.block import Array
from kinetrust.features.skeleton.body import (
    as_points,
    cross,
    length,
    mean_seen,
    prepare,
)
from kinetrust.features.skeleton.facing import with_orientation
from kinetrust.features.skeleton.kinematics import SLOW, STILL, Kinematics, spread

_TURN_S = 0.13
_TIPS = (
    "head|nose",
    *(f"{s}_hand|{s}_wrist" for s in ("left", "right")),
    *(f"{s}_foot|{s}_ankle" for s in ("left", "right")),
    "pelvis",
)
_COURSES = ("on average", "early against late", "at the ends against the middle")


def course_in_words(order: int) -> str:
    """Say what a cosine coefficient over a trial compares."""
    return _COURSES[order] if order < len(_COURSES) else f"in {order} swings"


class Columns(NamedTuple):
    """`compute` gives an array whose axes after the first, flattened, are the `features`."""

    features: Sequence[Feature]
    compute: Callable[[Kinematics], Array]


class Skeleton:
    """What the families know of a plan, and how they name their columns.

    A mover is a joint's place in the layout, or the place after the last for the whole body.
    """

    def __init__(self, plan: FeaturePlan) -> None:
        layout = plan.modality.layout
        assert layout
        self.layout, self.anchors, self.vertical = layout, plan.anchors or layout, plan.vertical
        self.is_3d = len(plan.channels) == 3 * len(layout.joints)
        self.axes = (
            ("sideways", "vertical", "forward") if self.is_3d else ("horizontal", "vertical")
        )
        self.names = (*layout.joints, WHOLE_BODY)
        self.movers = range(len(self.names))
        self.sources = tuple((name,) for name in self.names)

    def along_axes(self, measure: str) -> list[str]:
        return [measure.format(axis) for axis in self.axes]

    def of_movers(
        self,
        family: str,
        measures: Sequence[str],
        n_waves: int = 0,
        movers: Sequence[int] | None = None,
    ) -> list[Feature]:
        movers = self.movers if movers is None else movers
        features = []
        for mover, measure, wave in product(movers, measures, range(n_waves or 1)):
            name, signal = self.names[mover], self.names[mover].replace("_", " ")
            features.append(
                Feature(
                    f"{name}.{measure.replace(' ', '_')}{f'_{wave}' if n_waves else ''}",
                    f"{measure} of the {signal}{f', {course_in_words(wave)}' if n_waves else ''}",
                    self.sources[mover],
                    signal,
                    "posture" if family == "course" and not wave else family,
                )
            )
        return features

    def of_pairs(
        self, family: str, measures: dict[str, str], pairs: Iterable[tuple[int, int]]
    ) -> list[Feature]:
        """`measures` maps the end of each name to its words."""
        features = []
        for (i, j), (name, measure) in product(pairs, measures.items()):
            first, second = self.names[i], self.names[j]
            signal = f"{first} to {second}".replace("_", " ")
            description = f"{measure}, {signal}"
            features.append(
                Feature(f"{first}+{second}.{name}", description, (first, second), signal, family)
            )
        return features


Family = Callable[[Skeleton], Iterator[Columns]]


class MotionFeatures:
    """A stateless function from (clips, channels, frames) to (clips, features)."""

    def __init__(self, families: Sequence[Family], plan: FeaturePlan) -> None:
        self.skeleton, self.rate_hz = Skeleton(plan), plan.rate_hz
        self.columns = [c for family in families for c in family(self.skeleton) if c.features]
        self.features = tuple(feature for c in self.columns for feature in c.features)

    def __call__(self, x: Array) -> Array:
        xp, skeleton = x.__array_namespace__(), self.skeleton
        body = prepare(as_points(x, skeleton.layout), skeleton.anchors)
        moving = Kinematics(body, self.rate_hz)
        parts = [xp.reshape(c.compute(moving), (-1, len(c.features))) for c in self.columns]
        return xp.concat(parts, axis=1)


def positions(s: Skeleton, n_waves: int = 8) -> Iterator[Columns]:
    names = s.of_movers("course", s.along_axes("{} position"), n_waves)
    yield Columns(names, lambda k: k.waves(k.places, n_waves))


def headings(s: Skeleton) -> Iterator[Columns]:
    names = s.of_movers("heading", s.along_axes("{} heading"), 8)
    yield Columns(names, lambda k: k.waves(k.heading, 8))


def turning(s: Skeleton) -> Iterator[Columns]:
    measures = s.along_axes("turning about the {} axis") if s.is_3d else ["turning"]
    yield Columns(
        s.of_movers("turning", measures, 3),
        lambda k: k.waves(cross(k.heading, k.later(k.heading, _TURN_S)), 3),
    )


def speeds(s: Skeleton) -> Iterator[Columns]:
    names = s.of_movers("speed", ["speed"], 4)
    yield Columns(names, lambda k: k.waves(k.xp.log(k.speed + SLOW), 4))


def directions(s: Skeleton) -> Iterator[Columns]:
    pairs = list(combinations_with_replacement(range(len(s.axes)), 2))
    measures = [
        f"share of {s.axes[i]} movement" if i == j else f"{s.axes[i]} with {s.axes[j]} movement"
        for i, j in pairs
    ]

    def compute(k: Kinematics) -> Array:
        products = [pick(k.heading, i) * pick(k.heading, j) for i, j in pairs]
        return k.waves(k.xp.stack(products, axis=-1))

    yield Columns(s.of_movers("direction", measures), compute)


def spreads(s: Skeleton) -> Iterator[Columns]:
    names = s.of_movers("spread", s.along_axes("{} spread"))
    yield Columns(names, lambda k: k.xp.log(spread(k.places) + STILL))


def reaches(s: Skeleton) -> Iterator[Columns]:
    tips = [found[0] for tip in _TIPS if (found := s.layout.find(*tip.split("|")))]
    pairs = list(combinations(tips if len(tips) > 2 else range(min(6, len(s.layout.joints))), 2))
    names = s.of_pairs("reach", {"average": "average distance"}, pairs)
    yield Columns(names, lambda k: mean_seen(length(k.between(pairs)), axis=1))
    names = s.of_pairs("reach", {"spread": "spread of the distance"}, pairs)
    yield Columns(names, lambda k: spread(length(k.between(pairs))))


def proportions(s: Skeleton) -> Iterator[Columns]:
    names = s.of_pairs("proportion", {"length": "length for the trunk's"}, s.layout.limbs)
    yield Columns(names, lambda k: mean_seen(length(k.between(s.layout.limbs)), axis=1))


def upright(s: Skeleton) -> Iterator[Columns]:
    feature = Feature(
        "whole_body.upright", "how upright the trunk is", s.sources[-1], "whole body", "posture"
    )
    yield Columns(
        [feature],
        lambda k: k.xp.where(k.xp.isnan(k.body.upright), 1.0, k.body.upright)[:, s.vertical],
    )


def _build(plan: FeaturePlan) -> MotionFeatures:
    of_joints = (positions, headings, turning, speeds, directions, spreads)
    return MotionFeatures((*of_joints, reaches, proportions, upright), plan)


MOTION = FeatureSet(
    name="motion",
    description="features of its joints’ movement and its proportions",
    modality=Skeletons,
    build=_build,
    adapt=with_orientation,
)
