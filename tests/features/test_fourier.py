import ndonnx as ndx
import numpy as np
import onnxruntime
import pytest

from kinetrust.features.sensor.fourier import fourier


@pytest.mark.parametrize("n_samples", [128, 513, 521, 3000, 30_000])
def test_a_graph_gives_numpys_transform_and_stays_small(n_samples):
    x = ndx.argument(shape=("windows", 3, n_samples), dtype=ndx.float32)
    graph = ndx.build(
        {"x": x}, dict(zip("ab", fourier(x, tapered=False), strict=True))
    ).SerializeToString()
    values = np.random.default_rng(0).normal(size=(2, 3, n_samples)).astype(np.float32)
    real, imaginary = onnxruntime.InferenceSession(graph).run(None, {"x": values})
    expected = np.fft.rfft(values.astype(float))[..., 1:] / n_samples
    np.testing.assert_allclose(real + 1j * imaginary, expected, atol=1e-5 * np.abs(expected).max())
    assert len(graph) < 2e6
