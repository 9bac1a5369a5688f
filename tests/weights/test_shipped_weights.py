"""A trimmed wheel opens checkpoints if it has `Quantized`, and says what to list if not."""

import zipfile

import pytest
from checkpoints import FOLDER
from support import on_linux, run_command, run_python

from tilekern._runtime.cpu import runnable_cpus

pytestmark = [on_linux, pytest.mark.slow]


def unpacked_wheel(folder):
    done = run_command("build", "m.toml", "-o", "dist", "--cpu", runnable_cpus()[0], cwd=folder)
    assert done.returncode == 0, done.stderr
    zipfile.ZipFile(*folder.glob("dist/*.whl")).extractall(folder / "site")
    return folder / "site"


def test_a_shipped_model_opens_its_weights(tmp_path):
    source = f"""if True:
        import pathlib, numpy as np, tilekern as tk
        folders = sorted(each for each in pathlib.Path({str(FOLDER)!r}).iterdir() if each.is_dir())
        for folder in folders:
            try:
                print(tk.load_weights(folder))
            except ValueError as error:
                print(error)
        layer = tk.jit(lambda x, w: np.maximum(x @ w.T, 0), strict=True)
        for model, name in ("awq", "up.weight"), ("llama-cpp", "blk.2.ffn_up.weight"):
            w = tk.load_weights(folder.with_name(model))[name]
            print(layer(np.ones(w.shape[1], "f4"), w).tolist())
    """
    (tmp_path / "app.py").write_text(source)
    recorded = run_command("record", "-o", "m.toml", "--", "app.py", cwd=tmp_path)
    assert recorded.returncode == 0, recorded.stderr
    check = "assert 'trimmed' in tk.__version__\n"
    assert run_python(check + source, cwd=unpacked_wheel(tmp_path)).stdout == recorded.stdout


def test_a_wheel_of_other_ops_leaves_it_out(tmp_path):
    (tmp_path / "m.toml").write_text('[ops]\nnegative = ["float32"]')
    source = """
        try:
            tk.load_weights("model.gguf")
        except tk.VariantNotBuiltError as error:
            print(error)
    """
    site = unpacked_wheel(tmp_path)
    assert not (site / "tilekern" / "_weights").exists()
    assert run_python(source, cwd=site).stdout.endswith('dequantize = ["float32"]\n')
