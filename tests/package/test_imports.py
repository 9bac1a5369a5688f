"""Imports run one way: from a folder to those below it, and never in a circle of files.

Every import statement counts, also one inside a function or under `TYPE_CHECKING`.
"""

import ast
import graphlib
import importlib.util
import sys
from pathlib import Path

import pytest
from support import run_python

import tilekern as tk

PACKAGE = Path(tk.__file__).parent
# From the bottom up. "__init__" is the public package.
LAYERS = """
    _language _codegen _ir _kernels _runtime _bytecode _schedule _ship _call _fuse _interop _blocks
    _weights _products _analysis _jit ops _pickles _fusion __init__ _frontend _tools __main__
""".split()  # noqa: SIM905


def parsed_modules():
    """Return each file's syntax tree by its module's name. A package's ends in `__init__`."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
    }
    return {name: ast.parse(path.read_text("utf-8")) for name, path in paths.items()}


def imported_names(module, tree):
    """Yield the full dotted name of everything that a module imports."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            source = importlib.util.resolve_name(relative, module.rpartition(".")[0])
            yield from (f"{source}.{each.name}" for each in node.names)


def import_graph(modules):
    """Return the files that each file imports."""

    def file_of(name):
        found = {name, f"{name}.__init__"} & modules.keys()
        return found.pop() if found else name and file_of(name.rpartition(".")[0])

    return {
        module: {file for file in map(file_of, imported_names(module, tree)) if file}
        for module, tree in modules.items()
    }


def find_circle(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


MODULES = parsed_modules()
GRAPH = import_graph(MODULES)


def test_a_folder_imports_only_from_those_below_it():
    def layer(module):
        return LAYERS.index(module.split(".")[1])

    upward = [
        (module, each)
        for module, imported in GRAPH.items()
        for each in imported
        if layer(each) > layer(module)
    ]
    assert upward == []


def test_no_files_import_each_other_in_a_circle():
    assert find_circle(GRAPH) is None


@pytest.mark.parametrize(
    "source",
    [
        "def f():\n    from . import first",
        "if TYPE_CHECKING:\n    from ..inner.first import name",
        "import tilekern.inner.first",
    ],
)
def test_a_circle_inside_a_package_is_found(source):
    sources = {"tilekern.inner.first": "from .second import f", "tilekern.inner.second": source}
    graph = import_graph({name: ast.parse(text) for name, text in sources.items()})
    assert set(find_circle(graph)) == set(sources)


def test_no_import_of_a_known_module_hides_in_a_string():
    hidden = [
        (module, ast.unparse(node))
        for module in GRAPH
        for node in ast.walk(MODULES[module])
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).endswith(("import_module", "__import__"))
        and isinstance(node.args[0], ast.Constant)
        and node.args[0].value.startswith((".", "tilekern"))
    ]
    assert hidden == []


def test_only_the_code_generator_imports_numba():
    importers = {
        module.split(".")[1]
        for module, tree in MODULES.items()
        if any(name.partition(".")[0] == "numba" for name in imported_names(module, tree))
    }
    assert importers == {"_codegen"}


def test_an_import_loads_no_op_and_a_call_only_its_family():
    source = """
        import sys
        def families():
            return sorted(name for name in sys.modules if name.startswith("tilekern.ops."))
        print(families(), tk.add(1, 2), families(), tk.add.reduce([1, 2]), hasattr(tk, "ad"))
        """
    assert run_python(source).stdout == "[] 3 ['tilekern.ops.arithmetic'] 3 False\n"


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs lazy imports")
def test_when_every_import_is_lazy(tmp_path):
    source = """
        import pickle, sys
        assert sys.get_lazy_imports() == "all"
        tk.__version__
        # These must act before the first call: one notes the source's state, one orders the fork hooks.
        assert {"tilekern._runtime.sources", "logging"} <= sys.modules.keys()
        x = np.float32([[1, 4] * 16])
        half = pickle.loads(pickle.dumps(tk.fuse(lambda v: v / 2)))
        print(tk.sum(half(x)), tk.argmax(tk.exp(x)), tk.dequantize(tk.quantize(x, "mxfp4")).max())
        print(tk.astype(x, "bfloat16").dtype)
        """
    done = run_python(source, PYTHON_LAZY_IMPORTS="all", TILEKERN_CACHE_DIR=tmp_path)
    assert done.stdout == "40.0 1 4.0\nbfloat16\n"


def test_the_loop_compiler_is_imported_at_the_first_loop():
    source = """
        import sys
        def total(x):
            found = 0.0
            for each in x:
                found += each
            return found
        tk.jit(lambda x: x * 2 + 1)(x := np.ones(10_000))
        print(any(name.startswith("tilekern._jit.loop") for name in sys.modules))
        print(tk.explain(tk.jit(total), x).loops[0].is_compiled)
        """
    assert run_python(source).stdout == "False\nTrue\n"
