"""The wheel of a model like that of the notebook stays small."""

import zipfile

import pytest
from support import on_linux, run_command, run_python

# The notebook's model, at its extents, with two layers of random weights.
SCRIPT = """
import hashlib
import ml_dtypes, numpy as np, tilekern as tk

rng, WIDTH, HIDDEN, KV_HEADS, HEAD, LENGTH = np.random.default_rng(0), 576, 1536, 3, 64, 512
COS, SIN = rng.random((2, LENGTH, HEAD), "f4")
MASK = np.triu(np.full((LENGTH, LENGTH), -np.inf, "f4"), 1)

def rms(x, gain):
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-5) * gain

def rope(x, start, stop):
    turned = np.concatenate([-x[..., HEAD // 2 :], x[..., : HEAD // 2]], -1)
    return x * COS[start:stop] + turned * SIN[start:stop]

def heads(x):
    return x.reshape(len(x), KV_HEADS, -1, HEAD).transpose(1, 2, 0, 3)

@tk.jit
def forward(embeddings, layers, gain, tokens, cache, start):
    x, stop = embeddings[tokens].astype("f4"), start + len(tokens)
    for (wq, wk, wv, wo, gating, up, down), (keys, values) in zip(layers, cache, strict=True):
        h = rms(x, gain)
        q = rope(heads(h @ wq.T), start, stop)
        keys[:, :, start:stop] = rope(heads(h @ wk.T), start, stop)
        values[:, :, start:stop] = heads(h @ wv.T)
        scores = q @ keys[:, :, :stop].swapaxes(2, 3) / HEAD**0.5 + MASK[start:stop, :stop]
        e = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = e / e.sum(-1, keepdims=True) @ values[:, :, :stop]
        x = x + mixed.transpose(2, 0, 1, 3).reshape(x.shape) @ wo.T
        h = rms(x, gain)
        gate = h @ gating.T
        x = x + gate / (1 + np.exp(-gate)) * (h @ up.T) @ down.T
    return rms(x, gain) @ embeddings.T

def weights(rows, cols=WIDTH):
    codes, scales = rng.integers(0, 100, (rows, cols), "u1"), np.full((rows, cols // 32), 112, "u1")
    return tk.Quantized("mxfp8_e4m3", codes, scales)

rows = WIDTH, KV_HEADS * HEAD, KV_HEADS * HEAD, WIDTH, HIDDEN, HIDDEN
layers = [[*map(weights, rows), weights(WIDTH, HIDDEN)] for _ in range(2)]
model = weights(4096), layers, np.ones(WIDTH, ml_dtypes.bfloat16)
cache = np.zeros((len(layers), 2, KV_HEADS, 1, LENGTH, HEAD), "f4")
for n in range(64):
    print(hashlib.sha256(forward(*model, np.array([n]), cache, n).tobytes()).hexdigest())
"""


@on_linux
@pytest.mark.slow
def test_it_has_under_700_kb_and_all_that_the_model_needs(tmp_path):
    (tmp_path / "app.py").write_text(SCRIPT)
    recorded = run_command("record", "-o", "m.toml", "--", "app.py", cwd=tmp_path)
    assert recorded.returncode == 0, recorded.stderr
    built = run_command("build", "m.toml", "-o", "dist", cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    (wheel,) = tmp_path.glob("dist/*.whl")
    assert wheel.stat().st_size < 700_000, built.stdout
    zipfile.ZipFile(wheel).extractall(tmp_path)
    done = run_python("import app; assert 'trimmed' in tk.__version__", cwd=tmp_path)
    assert (done.stdout.split(), done.stderr) == (recorded.stdout.split()[:64], "")
