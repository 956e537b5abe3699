"""From joint positions to the graph network's four branches, with augmentation in training."""

import numpy as np
import torch
from scipy.signal import butter, sosfiltfilt
from torch import Tensor, nn

from kinetrust.data.layout import NO_PARENT, Layout
from kinetrust.models.nets.graph import centres
from kinetrust.runtime.arrays import Floats

# Each branch's name, and what its two halves hold.
BRANCHES = {
    "position": ("position", "position against the centre"),
    "velocity": ("velocity over one frame", "velocity over two frames"),
    "bone": ("bone", "bone angle"),
    "acceleration": ("acceleration over one frame", "acceleration over two frames"),
}
# Augmentation's standard deviations: of the view, of each bone's length, of the tempo, of each
# bone's direction, and of the size of the movement.
_SPREADS = (0.1, 0.1, 0.06, 0.1, 0.3)


class Branches(nn.Module):
    """From (clips, joints x dimensions, frames) to (clips, 8 x dimensions, frames, joints)."""

    in_time: Tensor
    centres: Tensor
    parents: Tensor
    chains: Tensor

    def __init__(self, layout: Layout, n_frames: int, distortion: float) -> None:
        super().__init__()
        self.distortion, places = distortion, range(len(layout.joints))
        parents = [own if up == NO_PARENT else up for own, up in enumerate(layout.parents)]
        chains = [np.isin(places, layout.chain(joint)[:-1]) for joint in places]
        for name, values in {
            "in_time": torch.tensor(_differences(n_frames), dtype=torch.float32),
            "centres": torch.tensor(centres(layout)),
            "parents": torch.tensor(parents),
            "chains": torch.tensor(np.array(chains), dtype=torch.float32),
        }.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        places = x.unflatten(1, (len(self.parents), -1)).permute(0, 2, 3, 1)
        places = torch.where(places.isnan(), 0, places)
        if self.training:
            places = self._distorted(places)
        bones = places - places.index_select(3, self.parents)
        cosines = bones / (bones.square().sum(dim=1, keepdim=True).sqrt() + 1e-4)
        moves = [matrix @ places for matrix in self.in_time]
        around = places - places.index_select(3, self.centres)
        return torch.cat([places, around, *moves[:2], bones, cosines.acos(), *moves[2:]], dim=1)

    def _distorted(self, places: Tensor) -> Tensor:
        """Give each clip another build, view and tempo. Left and right are never swapped."""
        n_clips, n_dimensions, n_frames, n_joints = places.shape
        view, build, tempo, pose, gain = (self.distortion * own for own in _SPREADS)

        def noise(*shape: int) -> Tensor:
            return torch.randn(n_clips, *shape, device=places.device)

        bones = places - places.index_select(3, self.parents)
        sizes = bones.square().sum(dim=1, keepdim=True).sqrt()
        changes = bones * build * noise(1, 1, n_joints) + sizes * pose * noise(
            n_dimensions, 1, n_joints
        )
        places = places + changes @ self.chains.T
        places = places + (places - places[:, :, :1]) * gain * noise(1, 1, 1)
        places = places + torch.einsum(
            "nij,njtv->nitv", view * noise(n_dimensions, n_dimensions), places
        )
        clock = torch.linspace(0, 1, n_frames, device=places.device)
        waves = torch.stack(
            [
                clock,
                1 - clock,
                torch.sin(torch.pi * clock) * 0.7,
                torch.sin(2 * torch.pi * clock) * 0.3,
            ]
        )
        moments = (clock + tempo * noise(4) @ waves).clamp(0, 1)
        blend = (1 - (moments[..., None] - clock).abs() * (n_frames - 1)).clamp(min=0)
        return blend[:, None] @ places


def _differences(n_frames: int) -> Floats:
    """Give the two velocities and the two accelerations as matrices over frames."""
    frames, same = np.arange(n_frames), np.eye(n_frames)
    steps = [(same[np.minimum(frames + n, n_frames - 1)] - same) / n for n in (1, 2)]
    smooth = sosfiltfilt(butter(4, 0.5, output="sos"), same, axis=0, padlen=min(15, n_frames - 1))
    return np.stack([*steps, *(step @ smooth @ step for step in steps)])
