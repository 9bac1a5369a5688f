"""Products in manifests and in trimmed wheels."""

import zipfile

import pytest
from support import on_linux, run_command, run_python

from tilekern._runtime.cpu import runnable_cpus

SCRIPT = """
import hashlib, sys
import ml_dtypes, numpy as np, tilekern as tk

rng = np.random.default_rng(0)
layer = tk.jit(lambda x, q, bias: np.maximum(x @ tk.dequantize(q).T + bias, 0), strict=True)
tint = tk.jit(lambda rgb, m: np.clip(rgb**2 @ m.T, 0, 1), strict=True)

def show(result):
    print(hashlib.sha256(np.ascontiguousarray(result).tobytes()).hexdigest())

for rows, depth in [(2, 96), (1, 64), (5, 320), (70, 1024)] if len(sys.argv) > 1 else [(2, 96), (1, 64)]:
    x, w = rng.standard_normal((rows, depth), "f4"), rng.standard_normal((40, depth), "f4")
    q, narrow = tk.quantize(w, "mxfp4"), w.astype(ml_dtypes.bfloat16)
    show(x @ q.T), show(x[:, :40] @ q), show(layer(x, q, w[:, 0]))
    show(tk.matmul(x, narrow.T)), show(tk.matmul(x[:, :40], narrow))
    if len(sys.argv) > 1:
        show(q @ x.T), show(tk.matmul(narrow[::-2], x.T.astype(">f4")))
        show(tk.matmul(x.reshape(-1, 4, 4), narrow[:4, :4])), show(tk.matmul(x[0], x[0]))
    show(tk.einsum("ik,jk,ij->i", x, w, x[:, :40]))
    show(tint(rng.random((rows + 9, 50, 3)), rng.random((3, 3))))
assert "trimmed" not in tk.__version__ or "numba" not in sys.modules
"""
AT_NEW_SHAPES = "import sys; sys.argv.append('new'); exec(open('script.py').read())"


def test_a_quantized_operand_is_listed_by_its_elements(tmp_path):
    (tmp_path / "m.toml").write_text('[ops]\nmatmul = ["float32"]')
    source = """
        q = tk.Quantized("mxfp4", np.zeros((2, 16), "u1"), np.zeros((2, 1), "u1"))
        q @ np.ones(32, "f4")
    """
    error = run_python(source, check=False, cwd=tmp_path, TILEKERN_MANIFEST="m.toml").stderr
    assert "VariantNotBuiltError" in error
    assert "float4_e2m1fn" in error.splitlines()[-1]


@on_linux
@pytest.mark.slow
def test_from_a_wheel_without_a_compiler(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    recorded = run_command("record", "-o", "m.toml", "--", "script.py", cwd=tmp_path)
    assert recorded.returncode == 0, recorded.stderr
    wanted = run_python(AT_NEW_SHAPES, cwd=tmp_path).stdout
    built = run_command("build", "m.toml", "-o", "dist", "--cpu", runnable_cpus()[0], cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    zipfile.ZipFile(*tmp_path.glob("dist/*.whl")).extractall(tmp_path)
    done = run_python(f"assert 'trimmed' in tk.__version__; {AT_NEW_SHAPES}", cwd=tmp_path)
    assert done.stdout == wanted
