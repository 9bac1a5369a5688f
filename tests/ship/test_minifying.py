"""Minified source means what the source meant."""

import ast
from pathlib import Path

import pytest

import tilekern
from tilekern._ship.minifying import minified

SAMPLES = [
    "def f(a):\n    if a:\n        return (a, 'é')\n    é = (*a,)\n    return ()\n",
    "def f():\n    x = ((yield), (y := 1), lambda: (1, 2))\n    return ((1, 2), (3, 4))\n",
    "match x:\n    case 1:\n        y = (1, 2)\n    case _:\n        pass\n",
    "try:\n    x = f'{ {1: 2} }', 1 .real\nfinally:\n    class A:\n        b = 1\n",
]


def meaning(tree):
    """Docstrings are left out, since their indentation shrinks."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant(None)
    return ast.dump(tree)


@pytest.mark.parametrize("source", SAMPLES)
def test_awkward_syntax_keeps_its_meaning(source):
    assert meaning(ast.parse(minified(ast.parse(source)))) == meaning(ast.parse(source))


def test_the_package_keeps_its_meaning():
    paths = sorted(Path(tilekern.__file__).parent.rglob("*.py"))[::4]
    assert paths
    for path in paths:
        source = path.read_text("utf-8")
        assert meaning(ast.parse(minified(ast.parse(source)))) == meaning(ast.parse(source)), path


def test_it_is_short():
    source = "def f(a, b):\n    if a:\n        return (a, b)\n\n    a = b + 1\n"
    assert minified(ast.parse(source)) == "def f(a,b):\n if a:return a,b\n a=b+1\n"
