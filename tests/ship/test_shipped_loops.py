"""Compiled loops in manifests and in trimmed wheels."""

import zipfile
from pathlib import Path

import fuzz_listings
import numpy as np
import pytest
from support import on_linux, run_command, run_python

import tilekern as tk
from tilekern._ir.catalog import by_any_name
from tilekern._runtime.cpu import runnable_cpus
from tilekern._ship.manifests.reading import read_manifests

SCRIPT = """
import math, sys
import numpy as np, tilekern as tk

def track(x, state):
    for i in range(len(x)):
        state[:] = 0.9 * state + np.exp(x[i]) * state[::-1] / math.hypot(state.sum(), 9)
    return state

def other(x):
    for i in range(1, len(x)):
        x[i] += x[i - 1]
    return x

is_new = len(sys.argv) > 1
for function in [track, other][: 1 + is_new]:
    for length in [30, 5000, 5001] if is_new else [40]:
        x = np.random.default_rng(0).random(length)
        args = lambda: (x.copy(), np.ones(70 if is_new else 20))[: function.__code__.co_argcount]
        assert tk.jit(function)(*args()).tobytes() == function(*args()).tobytes()
    print(tk.explain(tk.jit(function), *args()).loops[0].is_compiled)
print("numba" in sys.modules, "llvmlite" in sys.modules)
"""
AT_NEW_SHAPES = "import sys; sys.argv.append('new'); exec(open('script.py').read())"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    assert run_command("record", "-o", "m.toml", "--", "script.py", cwd=tmp_path).returncode == 0
    assert (tmp_path / "m.toml").read_text().startswith("format = 3")
    return tmp_path


def test_under_a_manifest(folder):
    done = run_python(AT_NEW_SHAPES, cwd=folder, TILEKERN_MANIFEST="m.toml")
    assert done.stdout.split()[:2] == ["True", "False"]
    assert done.stderr.count("is not built") == 1


@on_linux
@pytest.mark.slow
def test_from_a_wheel_without_a_compiler(folder):
    built = run_command("build", "m.toml", "-o", "dist", "--cpu", runnable_cpus()[0], cwd=folder)
    assert built.returncode == 0, built.stderr
    zipfile.ZipFile(*folder.glob("dist/*.whl")).extractall(folder)
    done = run_python(f"assert 'trimmed' in tk.__version__; {AT_NEW_SHAPES}", cwd=folder)
    assert done.stdout.split() == ["True", "False", "False", "False"]


def halve(x):
    for i in range(len(x)):
        x[i] /= 2


@pytest.fixture
def manifest(tmp_path):
    with tk.record() as used:
        tk.jit(halve)(np.ones(999))
    used.save(tmp_path / "m.toml")
    assert len(read_manifests([tmp_path / "m.toml"], by_any_name())[0].loops) == 1
    return tmp_path / "m.toml"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= div ", "= system "),
        ("= div ", "= div 1 "),
        (":f64 = div", ":i64 = div"),
        ("= load r0", "= load r999999"),
        ("jump 0", "jump 99999"),
        ("label 0\n", "label 0\nlabel 0\n"),
        ("label 0\n", "label 0\nsweep 5\n"),
        ("label 0\n", "label 0\nr99999:i64 = stack 99999999\n"),
        ("return 0\n", ""),
        ("return 0\n", "return 99999999999999999999\n"),
        ("listing =", "code ="),
        ("[[loops]]", "[loops]"),
        ("format = 3", "format = 2"),
    ],
)
def test_a_malformed_loop(old, new, manifest):
    assert old in manifest.read_text()
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(ValueError, match=r"m\.toml: .*loop"):
        read_manifests([manifest], by_any_name())


def test_a_loop_whose_checks_were_edited_out_never_runs(manifest):
    lines = manifest.read_text().splitlines(keepends=True)
    manifest.write_text("".join(each for each in lines if not each.startswith("unless")))
    source = """
        def halve(x):
            for i in range(len(x)):
                x[i] /= 2

        print(tk.explain(tk.jit(halve), np.ones(999)).loops[0].is_compiled)
    """
    assert run_python(source, TILEKERN_MANIFEST=manifest).stdout == "False\n"
    manifest.write_text("".join(lines))
    assert run_python(source, TILEKERN_MANIFEST=manifest).stdout == "True\n"


def counted_loop(body, before=""):
    """Return a listing whose loop gets a copy without its checks."""
    head = f"r0:i64 = argument;r1:i64 = copy 0;{before}label 0;r2:i64 = copy r1;r3:b1 = lt r2 r0"
    tail = "r4:i64 = add r2 1;r1:i64 = copy r4;jump 0;label 2;return 0"
    return f"{head};branch r3 1 2;label 1;{body};{tail}"


def chain(first, step, count):
    return ";".join([first, *(step.format(n + 1, n) for n in range(10, 10 + count))])


ODD_LISTINGS = {
    "no register": "return 0",
    "a circle": counted_loop("r5:i64 = add r6 1;r6:i64 = copy r5;r7:b1 = lt r5 r0;unless r7 2"),
    "an address in a circle": counted_loop("store r5 0 r2", "r5:i64 = add r5 1;"),
    "a long chain": counted_loop(
        chain("r10:i64 = copy r2", "r{0}:i64 = add r{1} 1", 550) + ";r5:b1 = lt r560 r0;unless r5 2"
    ),
    "conditions that double": counted_loop(
        chain("r10:b1 = copy r3", "r{0}:b1 = and r{1} r{1}", 50) + ";unless r60 2"
    ),
    "an address for each element": (
        "r0:i64 = argument;sweep r0;r1:i64 = load_item r0 8;store_item r1 1 1:u8;end;return 0"
    ),
}
REFUSED_LISTINGS = {
    "the compiler's own label": "r0:i64 = argument;label -1;jump -1",
    "two names for a register": "r1:i64 = argument;r01:f64 = copy 1:f64;return r1",
    "too many arguments": f"r0:i64 = argument;r1:i64 = call{' r0' * 99};return r1",
}


@pytest.mark.parametrize("name", [*ODD_LISTINGS, *REFUSED_LISTINGS])
def test_an_odd_listing_compiles_or_is_refused(name):
    text = (ODD_LISTINGS | REFUSED_LISTINGS)[name].replace(";", "\n")
    assert fuzz_listings.compiles(text) == (name in ODD_LISTINGS)


@on_linux
def test_a_listing_that_takes_too_long_is_refused_by_name(tmp_path):
    loops = (
        f"label {n}\nr0:i64 = load r0 0\nr1:b1 = lt r0 9\nunless r1 {n}\n" for n in range(4000)
    )
    text = f"r0:i64 = argument\n{''.join(loops)}return r0"
    (tmp_path / "m.toml").write_text(f"format = 3\n[[loops]]\nlisting = '''\n{text}'''")
    source = """
        from tilekern._ship import compiling
        from tilekern._tools.cli.main import main
        compiling.MOST_LOOP_SECONDS = 0.05
        assert main(["warm", "m.toml"]) == 2
    """
    assert "m.toml: the compiler" in run_python(source, cwd=tmp_path).stderr


@pytest.mark.slow
def test_random_edits_compile_or_are_refused():
    assert sum(fuzz_listings.run_seed(seed, 10) for seed in range(20))


RICH = Path(__file__).parents[1] / "data" / "rich_loops.py"


def run_rich(rounds, first="", **settings):
    source = (
        f"import runpy, sys; {first}\nsys.argv[1:] = ['{rounds}']; runpy.run_path({str(RICH)!r})"
    )
    done = run_python(source, **settings)
    assert done.stderr == ""
    return done.stdout.split()


@pytest.mark.slow
def test_containers_draws_systems_and_narrow_floats_go_through_the_cache():
    run_rich(3000)
    assert run_rich(4000)[0] == "False"


@on_linux
@pytest.mark.slow
def test_containers_draws_systems_and_narrow_floats_from_a_wheel(tmp_path):
    recorded = run_command("record", "-o", "m.toml", "--", RICH, 3000, cwd=tmp_path)
    assert recorded.returncode == 0, recorded.stderr
    run_rich(5000, TILEKERN_MANIFEST=tmp_path / "m.toml")
    built = run_command("build", "m.toml", "-o", "dist", "--cpu", runnable_cpus()[0], cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    zipfile.ZipFile(*tmp_path.glob("dist/*.whl")).extractall(tmp_path)
    assert run_rich(5000, "assert 'trimmed' in tk.__version__", cwd=tmp_path) == ["False", "False"]
