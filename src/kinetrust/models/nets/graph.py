"""A skeleton as a graph: each body's centre, and the partitions of a joint's neighbours."""

from typing import Literal

import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path

from kinetrust.data.layout import Layout
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError

Partition = Literal["uniform", "distance", "spatial"]


def hops(layout: Layout) -> Floats:
    """Give the number of bones between any two joints; infinite between two bodies."""
    bones = np.zeros((len(layout.joints),) * 2)
    for joint, parent in layout.limbs:
        bones[joint, parent] = 1
    return shortest_path(bones, directed=False, unweighted=True)


def centres(layout: Layout) -> Ints:
    """Give each joint its body's centre: the joint that is nearest to all the others."""
    apart = hops(layout)
    bodies = connected_components(np.isfinite(apart), directed=False)[1]
    # A joint without bones belongs to the largest body.
    sizes = np.bincount(bodies)
    bodies[sizes[bodies] == 1] = sizes.argmax()
    totals = np.minimum(apart, len(apart)).sum(axis=1)
    return np.where(bodies[:, None] == bodies, totals, np.inf).argmin(axis=1)


def adjacency(layout: Layout, partition: Partition, reach: int = 1) -> Floats:
    """Give matrices shaped (partitions, to, from). The first holds every self-loop.

    Together they are the neighbours within `reach` bones, scaled by the square roots of both ends'
    degrees. ``uniform`` keeps them in one matrix, ``distance`` has one for each number of bones,
    and ``spatial`` parts those that are as far from the centre, nearer to it, and further.
    """
    apart = hops(layout)
    near = apart <= reach
    depth = np.minimum(apart[np.arange(len(apart)), centres(layout)], len(apart))
    outward = np.sign(depth - depth[:, None])
    masks = {
        "uniform": [near],
        "distance": [apart == steps for steps in range(reach + 1)],
        "spatial": [near & (outward == side) for side in (0, -1, 1)],
    }
    if partition not in masks:
        raise InputError(f"partition must be uniform, distance or spatial; got {partition!r}.")
    degrees = near.sum(axis=1)
    return np.stack(masks[partition]) / np.sqrt(degrees * degrees[:, None])
