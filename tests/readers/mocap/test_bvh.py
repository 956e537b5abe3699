import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import kinetrust as kt

HIERARCHY = """HIERARCHY
ROOT rig:Hips
{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT rig:LeftUpLeg {
    OFFSET 10 0 0
    CHANNELS 3 Zrotation Yrotation Xrotation
    End Site
    {
      OFFSET 0 -40 0
    }
  }
  JOINT rig:Head
  {
    OFFSET 0 50 0
    CHANNELS 3 Zrotation Yrotation Xrotation
    End Site { OFFSET 0 0 0 }
  }
}
MOTION
"""


def bvh(rows, frame_time="0.008333"):
    lines = [" ".join(map(str, row)) for row in rows]
    return f"{HIERARCHY}Frames: {len(rows)}\nFrame Time: {frame_time}\n" + "\n".join(lines)


ROWS = [[n, 90, 5, 90, 0, 0, 0, 0, 90, 1, 2, n] for n in range(20)]


def test_positions_follow_the_chain_of_rotations(write):
    (recording,) = kt.load(write("a.bvh", bvh(ROWS)))
    assert recording.layout.joints == ("hips", "left_up_leg", "left_up_leg_end", "head")
    assert recording.layout.parents == (-1, 0, 1, 0)
    assert recording.layout.parts == ("trunk", "left leg", "left leg", "head")
    expected = [[3, 90, 5], [3, 100, 5], [3, 100, -35], [-47, 90, 5]]
    np.testing.assert_allclose(recording.samples[:, 3].reshape(4, 3), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("frame_time", "rate_hz"),
    [("0.008333", 120), (".0083", 120), ("0.04", 25), ("0.0333667", 30), ("0.0166667", 60)],
)
def test_a_rounded_frame_time_gives_the_rate(write, frame_time, rate_hz):
    assert kt.load(write("a.bvh", bvh(ROWS, frame_time)))[0].rate_hz == rate_hz


def test_angles_are_channels_on_request(write):
    (recording,) = kt.load(write("a.bvh", bvh(ROWS)), kind="signal", channels=["*Head*"])
    assert [c.unit for c in recording.channels] == ["deg"] * 3
    assert recording.samples[:, 7].tolist() == [7, 2, 1]


def test_a_damaged_line_costs_one_frame(write):
    data = kt.load(write("a.bvh", bvh([*ROWS[:9], [1, 2, "x"], *ROWS[10:]])))
    np.testing.assert_allclose(data[0].samples[0], range(20), atol=1e-4)
    assert "damaged-blocks" in {finding.code for finding in data.findings}
    with pytest.raises(kt.InputError, match="lines of 12 numbers"):
        kt.load(write("b.bvh", bvh([row[1:] for row in ROWS])))


def test_a_real_file_agrees_with_scipys_rotations(real_data):
    path = real_data / "formats/bvh/test_mocapbank.bvh"
    hierarchy, motion = path.read_text().split("MOTION")
    frames = np.loadtxt(motion.strip().splitlines()[2:])
    columns, stack, expected = iter(np.split(frames, frames.shape[1] // 3, axis=1)), [], []
    for word, *rest in filter(None, map(str.split, hierarchy.splitlines())):
        if word == "OFFSET":
            place, turn = stack[-1] if stack else (next(columns), Rotation.identity())
            stack.append([place + turn.apply(np.array(rest, float)), turn])
            expected.append(stack[-1][0])
        elif word == "CHANNELS":
            order = "".join(name[0] for name in rest[-3:])
            stack[-1][1] *= Rotation.from_euler(order, next(columns), degrees=True)
        elif word == "}":
            stack.pop()
    (recording,) = kt.load(path)
    assert recording.rate_hz == 30
    np.testing.assert_allclose(recording.samples.T, np.hstack(expected), atol=1e-3)
