"""A wheel has only the Python that its selection reaches, and that is enough."""

import builtins
import symtable
import zipfile

import pytest
from support import on_linux, run_command, run_python

import tilekern as tk
from tilekern._ir.catalog import OPS
from tilekern._runtime.cpu import runnable_cpus
from tilekern._ship.selection import Selection
from tilekern._ship.trimming import trimmed_sources

FOUR_OPS = "[ops]\n" + "".join(
    f'{op} = ["float16", "float32"]\n' for op in ("add", "multiply", "power", "argmax")
)
USES = """
import pickle, sys
x = np.float32([[1, 5], [3, 2]])
print(tk.power(tk.add.outer(x[0], x[1]), 2), tk.argmax(x, 0), tk.explain(tk.add, x, 1).variant)
print(pickle.loads(pickle.dumps(tk.specialize(tk.multiply, x, x)))(x, x), len(tk.variants()), tk.__all__)
print(tk.jit(lambda v: v + v)(x))
with tk.record() as used:
    tk.add(x, x)
used.save("used.toml")
print(open("used.toml").read())
for call in [
    lambda: tk.exp(x), lambda: tk.add.reduce(x), lambda: tk.sum([1, 2]), lambda: tk.subtract(x, 1),
    lambda: tk.quantize(x, "mxfp4"), lambda: tk.fuse(lambda v: -v)(x),
]:
    try:
        call()
    except tk.VariantNotBuiltError as error:
        print(str(error).replace("the selection of TILEKERN_MANIFEST", "this trimmed tilekern"))
"""
BLOCKS = """
import hashlib, ml_dtypes
x = np.random.default_rng(0).normal(size=(70, 200)).astype(ml_dtypes.bfloat16)
for name in ("mxfp4", "mxfp6_e2m3", "nvfp4", "fp8"):
    for view in (x, x.T, x[::-2, :1], x[0, :32]):
        q = tk.quantize(view, name, block=(8, 16) if name == "fp8" and view.ndim > 1 else None)
        out = np.empty(view.shape[::-1], "f4").T
        results = q.data, q.scales, tk.dequantize(q, x.dtype), tk.dequantize(q, x.dtype, out)
        print(hashlib.sha256(b"".join(each.tobytes() for each in results)).hexdigest())
for dtype in "bfloat16", "float16":
    q = tk.quantize(x, "fp8", block=(1, None))
    print(tk.dequantize(tk.Quantized("fp8", q.data, q.scales.astype(dtype), block=q.block))[::9, 0])
print(tk.unpack(tk.pack(np.arange(-5, 6).astype("int4")[::-1]), "int4", 11).tolist())
"""


def built(folder, manifest, *arguments):
    """The wheel, which is also unpacked in `site`."""
    (folder / "m.toml").write_text(manifest)
    done = run_command("build", "m.toml", "-o", "dist", *arguments, cwd=folder)
    assert done.returncode == 0, done.stderr
    (wheel,) = folder.glob("dist/*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return wheel


def check_beside_the_full_package(source, folder):
    check = "assert 'trimmed' in tk.__version__\n"
    got = run_python(check + source, cwd=folder / "site").stdout
    assert got == run_python(source, cwd=folder, TILEKERN_MANIFEST="m.toml").stdout
    return got


@on_linux
@pytest.mark.xdist_group("wheel")
@pytest.mark.slow
def test_four_ops(tmp_path):
    assert built(tmp_path, FOUR_OPS).stat().st_size < 250_000
    assert check_beside_the_full_package(USES, tmp_path).count("is not built") == 6


@on_linux
@pytest.mark.slow
def test_block_formats(tmp_path):
    manifest = '[ops]\nquantize = ["bfloat16"]\ndequantize = ["bfloat16", "float32"]\n'
    manifest += 'pack = ["int4"]\nunpack = ["int4"]'
    built(tmp_path, manifest, "--cpu", runnable_cpus()[0])
    check_beside_the_full_package(BLOCKS, tmp_path)
    assert "dtypes>=" in next(tmp_path.glob("site/*/METADATA")).read_text()


@on_linux
@pytest.mark.slow
def test_other_libraries_arrays(tmp_path):
    for library in "torch", "dask", "xarray":
        pytest.importorskip(library)
    built(
        tmp_path,
        '[ops]\nadd = ["float32"]\nvar = ["float32"]\nnanvar = ["float32"]',
        "--cpu",
        runnable_cpus()[0],
    )
    source = """
import dask.array as da, torch, xarray as xr
x = np.arange(12, dtype="f4").reshape(4, 3)
for each in da.from_array(x, 2), torch.from_numpy(x), xr.DataArray(x):
    print(np.asarray(tk.add(each, 1)), np.asarray(tk.var(tk.add(each, each))))
"""
    check_beside_the_full_package(source, tmp_path)


def unbound_names(source):
    tables = [symtable.symtable(source, "module", "exec")]
    bound = {
        each.get_name()
        for each in tables[0].get_symbols()
        if each.is_assigned() or each.is_imported()
    }
    for table in tables:
        tables += table.get_children()
    used = {each.get_name() for table in tables for each in table.get_symbols() if each.is_global()}
    return {name for name in used - bound - {*vars(builtins)} if not name.startswith(("__", "."))}


def trimmed_into(folder, op):
    files, _ = trimmed_sources(Selection({op: frozenset(["float32"])}), tk._HOMES)
    for name, source in files.items():
        assert not unbound_names(source), name
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source, "utf-8")
    return files


@pytest.mark.parametrize("op", ["add", "quantize", "nanstd", "myapp:fused"])
def test_every_module_that_is_shipped_can_be_imported(op, tmp_path):
    for library in "torch", "dask", "xarray":
        pytest.importorskip(library)
    files = trimmed_into(tmp_path, op)
    modules = [name[:-3].replace("/", ".") for name in files if "__" not in name]
    run_python("".join(f"import {each}\n" for each in modules), cwd=tmp_path)


@pytest.mark.matrix(range(10), range(len(OPS) // 10 + 1))
def test_an_op_finds_all_that_it_is_made_of(row, column, tmp_path):
    """The graphs of its usual calls are those of the full package."""
    op = [*OPS][(10 * column + row) % len(OPS)]
    trimmed_into(tmp_path, op)
    source = f"""
        from tilekern._ir.building import Value
        from tilekern._ir.graph import Input
        op = tk.{op}._op
        for dtype in "f4", "i4":
            kinds = dict.fromkeys(op.indices, int) | dict.fromkeys(op.masks, bool)
            args = [Value(np.dtype(kinds.get(n, dtype)), None, Input(n)) for n in range(len(op.inputs))]
            for setting in op.settings:
                try:
                    print(op.graph_of(args, setting).digest)
                except TypeError as error:
                    print(error)
        """
    assert run_python(source, cwd=tmp_path).stdout == run_python(source).stdout != ""
