"""From a recorded script to a trimmed wheel, in an environment without Numba."""

import platform
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import run_command, run_python

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="wheels are built on Linux"),
    pytest.mark.xdist_group("wheel"),
]

LAYERS = "import tilekern as tk\nGAIN = 1.5\n@tk.fuse\ndef gate(x, g):\n    return x * GAIN if g > 0 else 0\n"
SCRIPT = """
import hashlib, numpy as np, tilekern as tk
from layers import gate
def results(shape, view=lambda x: x):
    for dtype in ("f2", "f4"):
        x = view(np.random.default_rng(0).uniform(0.1, 3, shape).astype(dtype))
        for each in tk.add(x, x[0]), tk.multiply(0.3, x), tk.power(x, x), tk.argmax(x, 0):
            yield hashlib.sha256(each.tobytes()).hexdigest()
    yield hashlib.sha256(gate(x, x - 1).tobytes()).hexdigest()
print(*results((9, 8)))
"""
OTHER_LAYOUTS = """
from app import results
print(*results((700, 901), np.transpose), *results((90000, 3)), *results((50, 600), lambda x: x[::-1, ::3]))
print(tk.add(np.ones(3, ">f2"), np.ones(3, "f4"), out=np.zeros(3, "f2"), where=[True, False, True]))
print(tk.power(np.float32([4]), 0.5, precision="fast"))
print(tk.specialize(tk.add, np.float32(1), 2)(np.float32(1), 2))
print(sorted((each.op, each.dtype) for each in tk.variants()))
"""
PRUNED = """
import layers
x = np.ones(3, "f4")
for call in [
    lambda: tk.add(x, np.ones(3)), lambda: tk.subtract(x[:0], x[:0]), lambda: tk.add(x, x, out=np.ones(3)),
    lambda: tk.add(1, 2), lambda: tk.argmax(np.ones(3, "i1")), lambda: layers.gate(np.ones(3, "f2"), 1),
    lambda: tk.fuse(lambda x: -x)(x), lambda: tk.quantize(x, 'mxfp4'),
]:
    try:
        call()
    except tk.VariantNotBuiltError as error:
        print(str(error).replace("the selection of TILEKERN_MANIFEST", "this trimmed tilekern"))
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("an app")
    (folder / "layers.py").write_text(LAYERS)
    (folder / "app.py").write_text(SCRIPT)
    assert run_command("record", "-o", "used.toml", "--", "app.py", cwd=folder).returncode == 0
    return folder


@pytest.fixture(scope="module")
def wheel(app):
    done = run_command("build", "used.toml", "-o", "dist", cwd=app)
    assert done.returncode == 0, done.stderr
    assert {"add", "argmax", "layers:gate"} <= {
        line.split()[0] for line in done.stdout.splitlines()
    }
    return next(app.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def trimmed(app, wheel):
    """Runs a program in a new environment that has the wheel and NumPy, and no PATH or cache."""
    venv.create(app / "env")
    python = app / "env/bin/python"
    install = [
        sys.executable,
        "-m",
        "pip",
        "--isolated",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
        wheel,
    ]
    subprocess.run(install, check=True, capture_output=True, cwd=app, env={})
    for each in Path(np.__file__).parent.parent.glob("numpy*"):
        (next(app.glob("env/lib/*/site-packages")) / each.name).symlink_to(each)
    bare = {"PATH": "", "PYTHONPATH": "", "TILEKERN_CACHE_DIR": app / "app.py" / "none"}
    return lambda source, **more: run_python(source, python=python, cwd=app, **bare, **more)


def test_the_same_bits_without_numba(app, trimmed):
    assert "No module named 'numba'" in trimmed("import numba", check=False).stderr
    want = run_python(OTHER_LAYOUTS, cwd=app, TILEKERN_MANIFEST="used.toml").stdout
    assert trimmed(OTHER_LAYOUTS, TILEKERN_NUM_THREADS=3).stdout == want
    if platform.machine() == "x86_64":
        assert trimmed(OTHER_LAYOUTS, TILEKERN_CPU="x86-64-v2").stdout == want


def test_the_wheel_and_the_manifest_refuse_alike(app, trimmed):
    lines = trimmed(PRUNED).stdout.splitlines()
    assert lines == run_python(PRUNED, cwd=app, TILEKERN_MANIFEST="used.toml").stdout.splitlines()
    assert len(lines) == 8
    assert lines[0].startswith("add is not built for float64")
    assert lines[0].endswith('add = ["float16", "float32", "float64"]')
    assert lines[5].endswith('"layers:gate" = ["float16", "float32"]')
    assert "no import path" in lines[6]


def test_a_changed_fused_function_is_refused(trimmed):
    source = "import layers; layers.gate = tk.fuse(lambda x, g: x * 2.5 if g > 0 else 0)"
    error = trimmed(f"{source}; layers.gate(np.float32(1), 1)", check=False).stderr
    assert (
        "VariantNotBuiltError: layers:gate: its code or its captured values have changed" in error
    )


def test_what_the_wheel_declares(wheel, trimmed):
    assert wheel.stat().st_size < 500_000
    version = trimmed("print(tk.__version__)").stdout.strip()
    assert "+trimmed." in version
    metadata = zipfile.ZipFile(wheel).read(f"tilekern-{version}.dist-info/METADATA").decode()
    assert [
        line.split()[1][:5] for line in metadata.splitlines() if line.startswith("Requires-Dist")
    ] == ["numpy"]
    audit = subprocess.run(
        [sys.executable, "-m", "auditwheel", "show", wheel], capture_output=True, text=True
    )
    assert any(f'"manylinux_2_{minor}_' in audit.stdout for minor in (5, 12, 17)), audit
    commands = """
        from tilekern._tools.cli.main import main
        print([main([c]) for c in ("info", "ops", "warm")])
    """
    assert trimmed(commands).stdout.endswith("[0, 0, 2]\n")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86-64 CPU")
@pytest.mark.slow
def test_two_cold_builds_are_the_same_bytes(tmp_path):
    (tmp_path / "m.toml").write_text('[ops]\nfmod = ["bfloat16"]')
    for n in (1, 2):
        settings = {
            "TILEKERN_CACHE_DIR": tmp_path / f"cache{n}",
            "TILEKERN_NUM_THREADS": n + 1,
            "PYTHONHASHSEED": n,
        }
        run_command("build", "m.toml", "-o", n, "--cpu", "x86-64-v3", cwd=tmp_path, **settings)
    first, second = tmp_path.glob("[12]/*.whl")
    assert (first.name, first.read_bytes()) == (second.name, second.read_bytes())
    archive = zipfile.ZipFile(first)
    assert [name for name in archive.namelist() if name.endswith(".so")] == [
        "tilekern/_prebuilt/x86-64-v3.so"
    ]
    assert b"dtypes>=" in archive.read(
        next(name for name in archive.namelist() if name.endswith("METADATA"))
    )


@pytest.mark.parametrize(
    ("manifest", "arguments", "settings", "message"),
    [
        ('[ops]\nadd = ["int8"]', [], {"CC": "no-such-cc"}, "C toolchain is needed"),
        ('[ops]\nadd = ["int8"]', ["--cpu", "z80"], {}, "--cpu 'z80' is not known"),
        ('[ops]\nadd = ["int8"]', ["--arch", "z80"], {}, "invalid choice: 'z80'"),
        ('[ops]\ngcd = ["float32"]', [], {}, "selection is empty: gcd"),
        ('[fused]\n"absent:f" = ["int8"]', [], {}, "absent:f cannot be imported"),
        ('[fused]\n"os:getcwd" = ["int8"]', [], {}, "not a fused function"),
    ],
)
def test_what_stops_a_build(tmp_path, manifest, arguments, settings, message):
    (tmp_path / "m.toml").write_text(manifest)
    done = run_command("build", "m.toml", "-o", "dist", *arguments, cwd=tmp_path, **settings)
    assert (done.returncode, message in done.stderr, list(tmp_path.glob("dist/*"))) == (
        2,
        True,
        [],
    ), done.stderr
