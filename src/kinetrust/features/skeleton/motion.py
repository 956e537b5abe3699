"""The default features of skeletons: how each joint moves, and the body's proportions.

A clip's course is measured along the distance that the body has moved, not along time, so pauses
and a person's own tempo do not shift it. Any number of frames gives the same columns.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement, product

import numpy as np

from kinetrust.data.features import Feature, FeaturePlan, FeatureSet
from kinetrust.data.modality import Skeletons
from kinetrust.features.operators import times
from kinetrust.features.sensor.block import Array
from kinetrust.features.skeleton.body import (
    as_points,
    centre_joints,
    cross,
    length,
    mean_seen,
    prepare,
    shifted,
    side_by_side,
    with_vertical,
)

_WAVES = {"course": 8, "heading": 8, "turning": 3, "speed": 4}
_SMOOTHING_S, _TURN_S = 0.047, 0.13
# In trunk lengths, and trunk lengths a second: below these, a pose estimate is mostly jitter.
_STILL, _SLOW = 0.02, 0.3
_TIPS = (
    "head|nose",
    *(f"{s}_hand|{s}_wrist" for s in ("left", "right")),
    *(f"{s}_foot|{s}_ankle" for s in ("left", "right")),
    "pelvis",
)
_COURSES = ("on average", "early against late", "at the ends against the middle")


class MotionFeatures:
    """A stateless function from (clips, channels, frames) to (clips, features)."""

    def __init__(self, plan: FeaturePlan) -> None:
        layout = plan.modality.layout
        assert layout
        self.layout, self.anchors = layout, plan.anchors or layout
        self.rate_hz, self.vertical = plan.rate_hz, plan.vertical
        n_dimensions = len(plan.channels) // len(layout.joints)
        tips = [found[0] for tip in _TIPS if (found := layout.find(*tip.split("|")))]
        self.reaches = list(
            combinations(tips if len(tips) > 2 else range(min(6, len(layout.joints))), 2)
        )
        self.products = list(combinations_with_replacement(range(n_dimensions), 2))
        self.features = tuple(self._describe(n_dimensions))

    def __call__(self, x: Array) -> Array:
        xp = x.__array_namespace__()
        body = prepare(as_points(x, self.layout), self.anchors)
        # The centre's path rides along as one more joint.
        places = xp.concat([body.joints, body.path], axis=2)
        velocity = self._velocity(places)
        speed = length(velocity)
        effort = xp.sqrt(mean_seen(speed * speed, axis=2) * places.shape[2])
        effort = xp.where(xp.isnan(effort), 0.0, effort) + 1e-6
        weights = effort / xp.sum(effort, axis=1, keepdims=True)
        progress = (xp.cumulative_sum(weights, axis=1) - weights / 2)[:, :, 0, :]
        heading = velocity / (effort + 0.3 * xp.mean(effort, axis=1, keepdims=True))

        def waves(values: Array, count: int) -> Array:
            """Give the first cosine coefficients of each value over the clip's progress."""
            orders = xp.asarray(np.pi * np.arange(count), dtype=values.dtype)
            # A joint that is hidden for a while is taken to be at its usual place.
            filled = xp.where(xp.isnan(values), mean_seen(values, axis=1, weights=weights), values)
            basis = xp.cos(progress * orders) * weights[:, :, 0, :]
            return times(xp.matrix_transpose(side_by_side(filled)), basis)

        def between(pairs: Sequence[tuple[int, int]]) -> Array:
            first, second = (
                xp.take(places, xp.asarray(ends), axis=2) for ends in zip(*pairs, strict=True)
            )
            return length(first - second)

        ahead = shifted(heading, max(1, round(_TURN_S * self.rate_hz)))
        reach = between(self.reaches)
        columns = [
            waves(places, _WAVES["course"]),
            waves(heading, _WAVES["heading"]),
            waves(cross(heading, ahead), _WAVES["turning"]),
            waves(xp.log(speed + _SLOW), _WAVES["speed"]),
            waves(
                xp.stack([heading[..., i] * heading[..., j] for i, j in self.products], axis=-1), 1
            ),
            xp.log(_spread(places) + _STILL),
            mean_seen(reach, axis=1),
            _spread(reach),
            *([mean_seen(between(self.layout.limbs), axis=1)] if self.layout.limbs else []),
            xp.where(xp.isnan(body.upright), 1.0, body.upright)[:, self.vertical][:, None],
        ]
        return xp.concat([xp.reshape(c, (-1, int(np.prod(c.shape[1:])))) for c in columns], axis=1)

    def _velocity(self, places: Array) -> Array:
        """Give the slope of a Gaussian-smoothed path."""
        width = max(0.5, _SMOOTHING_S * self.rate_hz)
        steps = np.arange(1, int(3 * width) + 2)
        slopes = steps * np.exp(-(steps**2) / (2 * (width**2 + 1 / 3)))
        slopes *= self.rate_hz / (2 * steps @ slopes)
        terms = [
            (shifted(places, int(n)) - shifted(places, -int(n))) * float(s)
            for n, s in zip(steps, slopes, strict=True)
        ]
        return sum(terms[1:], terms[0])

    def _families(self, n_dimensions: int) -> dict[str, list[str]]:
        """Name what each family measures of one joint."""
        is_3d = n_dimensions == 3
        axes = ("sideways", "vertical", "forward") if is_3d else ("horizontal", "vertical")
        return {
            "course": [f"{axis} position" for axis in axes],
            "heading": [f"{axis} heading" for axis in axes],
            "turning": [f"turning about the {axis} axis" for axis in axes]
            if is_3d
            else ["turning"],
            "speed": ["speed"],
            "direction": [
                f"share of {axes[i]} movement" if i == j else f"{axes[i]} with {axes[j]} movement"
                for i, j in self.products
            ],
            "spread": [f"{axis} spread" for axis in axes],
        }

    def _describe(self, n_dimensions: int) -> Iterator[Feature]:
        joints = self.layout.joints
        movers: list[tuple[str, tuple[str, ...]]] = [(joint, (joint,)) for joint in joints]
        movers.append(("whole_body", tuple(joints[i] for i in centre_joints(self.anchors))))
        for family, measures in self._families(n_dimensions).items():
            count = _WAVES.get(family, 0)
            for (mover, sources), measure, wave in product(movers, measures, range(count or 1)):
                signal = mover.replace("_", " ")
                course = _COURSES[wave] if wave < len(_COURSES) else f"in {wave} swings"
                yield Feature(
                    f"{mover}.{measure.replace(' ', '_')}{f'_{wave}' if count else ''}",
                    f"{measure} of the {signal}{f', {course}' if count else ''}",
                    sources,
                    signal,
                    "posture" if family == "course" and not wave else family,
                )
        for pairs, measure, family in [
            (self.reaches, "average distance", "reach"),
            (self.reaches, "spread of the distance", "reach"),
            (self.layout.limbs, "length for the trunk's", "proportion"),
        ]:
            for first, second in ((joints[i], joints[j]) for i, j in pairs):
                signal = f"{first} to {second}".replace("_", " ")
                yield Feature(
                    f"{first}+{second}.{measure.split()[0]}",
                    f"{measure}, {signal}",
                    (first, second),
                    signal,
                    family,
                )
        yield Feature(
            "whole_body.upright", "how upright the trunk is", movers[-1][1], "whole body", "posture"
        )


def _spread(values: Array) -> Array:
    centred = values - mean_seen(values, axis=1)
    return values.__array_namespace__().sqrt(mean_seen(centred * centred, axis=1))


MOTION = FeatureSet(
    name="motion",
    description="features of its joints’ movement and its proportions",
    modality=Skeletons,
    build=MotionFeatures,
    adapt=with_vertical,
)
