"""Minified source means what the source meant."""

import ast
import re
from pathlib import Path

import pytest

import tilekern
from tilekern._ship.minifying import minified, number_constants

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


def test_private_constants_are_numbered_unless_they_can_be_looked_up():
    source = "_LOW, HIGH = (1, 2)\n_f = lambda: HIGH - _LOW"
    for extra, expected in ("", source.replace("_LOW", "_0")), ("\nglobals()", source):
        number_constants(tree := ast.parse(source + extra))
        assert ast.unparse(tree) == expected + extra


def test_the_package_reaches_private_constants_by_their_bare_names_only():
    bare, otherwise = set(), set()
    for path in Path(tilekern.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            for field, value in ast.iter_fields(node):
                for each in value if isinstance(value, list) else [value]:
                    if type(each) is str and re.fullmatch(r"_[A-Z][A-Z_0-9]+", each):
                        (bare if field == "id" else otherwise).add(each)
    assert bare & otherwise == {"_HOMES"}  # Its module calls `globals`.
