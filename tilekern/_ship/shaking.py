"""Cuts tilekern's source down to what some names reach, in a process that compiles nothing.

The unit is a statement at the top of a module. One is kept if a kept one uses a name that it binds, or if
it binds none and its module is imported. An imported module of `jit` loses only its unused imports.
Code for the compiler's eyes keeps only its signature.
"""

import ast
import importlib.util
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TypeAlias

from .minifying import minified, number_constants

Name: TypeAlias = tuple[str, str]
"""A module, and a name in it."""

_COMPILED = "tilekern._runtime.compiled."
# Importing one of these modules registers its rules, which nothing calls by name.
_REGISTERING = "tilekern._jit."
_COMPILERS_TYPES = {"Lanes", "Target", "Tile", "Job", "Vector"}


def shaken(
    sources: Mapping[str, str],
    roots: Iterable[Name],
    left_out: Collection[str],
    named_by: Callable[[str, str], Iterable[Name]],
) -> dict[str, str]:
    """The sources are by module, with `__init__` for a package's. No import of a module that is left out
    is followed. `named_by(module, text)` says what a string in that module's code may look up.
    """
    shaker = _Shaker(sources, left_out, named_by)
    for name in roots:
        shaker.reach(*name)
    return {name: module.text() for name, module in sorted(shaker.modules.items())}


class _Module:
    def __init__(self, name: str, source: str) -> None:
        self.package = name.rpartition(".")[0]
        tree = _Stripper(name).visit(ast.parse(source))
        self.statements = [one for each in tree.body for one in _one_by_one(each)]
        self.kept: set[ast.stmt] = set()
        self.binders: dict[str | None, list[ast.stmt]] = defaultdict(list)
        for statement in self.statements:
            names: list[str | None] = [*_bound_by(statement)]
            # With the annotations gone, many imported names are unused. `from . import` loads a module.
            imports_name = isinstance(statement, ast.ImportFrom) and statement.module is not None
            may_register = name.startswith(_REGISTERING) and not imports_name
            for bound in names + [None] * (not names or may_register):
                self.binders[bound].append(statement)

    def text(self) -> str:
        body: list[ast.stmt] = []
        for each in (each for each in self.statements if each in self.kept):
            if body and _source_of(each) and _source_of(each) == _source_of(body[-1]):
                body[-1].names += each.names  # type: ignore[attr-defined]
            else:
                body.append(each)
        number_constants(tree := ast.Module(body, []))
        return minified(tree)


class _Shaker:
    def __init__(
        self,
        sources: Mapping[str, str],
        left_out: Collection[str],
        named_by: Callable[[str, str], Iterable[Name]],
    ) -> None:
        self._sources, self._left_out, self._named_by = sources, tuple(left_out), named_by
        self.modules: dict[str, _Module] = {}
        self._pending: list[tuple[str, ast.stmt]] = []

    def reach(self, module: str, name: str | None) -> None:
        self._note(module, name)
        while self._pending:
            self._follow(*self._pending.pop())

    def _note(self, path: str, name: str | None) -> None:
        path = path if path in self._sources else f"{path}.__init__"
        if path.startswith(self._left_out) or path not in self._sources:
            return
        if path not in self.modules:
            self.modules[path] = _Module(path, self._sources[path])
            self._note(path.removesuffix(".__init__").rpartition(".")[0], None)
        module = self.modules[path]
        for statement in (*module.binders[None], *module.binders[name]):
            if statement not in module.kept:
                module.kept.add(statement)
                self._pending.append((path, statement))

    def _note_attribute(self, path: str, name: str | None) -> None:
        """A module that is passed as a value may be asked for any."""
        self._note(path, name)
        if name is None and path in self.modules:
            for each in [*self.modules[path].binders]:
                self._note(path, each)

    def _follow(self, path: str, statement: ast.stmt) -> None:
        module, nodes = self.modules[path], [*ast.walk(statement)]
        attributes = {each.value: each.attr for each in nodes if isinstance(each, ast.Attribute)}
        inner = [*_imports(nodes, module.package)]
        for node in nodes:
            if isinstance(node, ast.Name):
                self._note(path, node.id)
                for bound, source, name in [
                    *inner,
                    *_imports(module.binders[node.id], module.package),
                ]:
                    if bound == node.id:
                        self._note_attribute(f"{source}.{name}", attributes.get(node))
            elif isinstance(node, ast.Constant) and type(node.value) is str:
                for found in self._named_by(path, node.value):
                    self._note(*found)
        for _, source, name in inner:
            self._note(source, name)
            self._note(f"{source}.{name}", None)


def _imports(nodes: Iterable[ast.AST], package: str) -> Iterator[tuple[str, str, str]]:
    """Of tilekern's own: what each binds, from which module, and its name there."""
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.level:
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((each.asname or each.name, source, each.name) for each in node.names)


def _source_of(statement: ast.stmt) -> tuple[int, str | None] | None:
    return (statement.level, statement.module) if isinstance(statement, ast.ImportFrom) else None


def _one_by_one(statement: ast.stmt) -> list[ast.stmt]:
    if isinstance(statement, ast.ImportFrom):
        return [
            ast.ImportFrom(statement.module, [each], statement.level) for each in statement.names
        ]
    return [statement]


def _bound_by(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        yield statement.name
    elif isinstance(statement, ast.Import | ast.ImportFrom):
        yield from ((each.asname or each.name).partition(".")[0] for each in statement.names)
    elif isinstance(statement, ast.Assign | ast.AnnAssign):
        names = (each for each in ast.walk(statement) if isinstance(each, ast.Name))
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        inside = {each for target in targets for each in ast.walk(target)}
        yield from (each.id for each in names if each in inside and isinstance(each.ctx, ast.Store))


class _Stripper(ast.NodeTransformer):
    """Drops what no trimmed process runs or shows."""

    def __init__(self, module: str) -> None:
        self._is_compiled = module.startswith(_COMPILED) and not module.endswith(".records")
        self._is_in_function = False

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        arguments = [each for each in ast.walk(node.args) if isinstance(each, ast.arg)]
        types = {ast.unparse(each.annotation) for each in arguments if each.annotation}
        doc = node.body[:1] if ">>>" in (ast.get_docstring(node) or "") else []
        if self._is_compiled or types & _COMPILERS_TYPES:
            node.body = []
        for each in arguments:
            each.annotation = None
        was_in_function, self._is_in_function, node.returns = self._is_in_function, True, None
        self.generic_visit(node)
        self._is_in_function = was_in_function
        node.body = doc + node.body or [ast.Pass()]
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        is_record = "Record" in map(ast.unparse, node.bases)  # its annotations are its layout
        for each in node.body:
            if isinstance(each, ast.AnnAssign) and not is_record:
                each.annotation = ast.Name("object")
        self.generic_visit(node)
        node.body = node.body or [ast.Pass()]
        return node

    def visit_Module(self, node: ast.Module) -> ast.AST:
        for n, each in enumerate(node.body):
            if isinstance(each, ast.AnnAssign) and each.value:
                node.body[n] = ast.Assign([each.target], each.value, lineno=0)
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if self._is_in_function:
            return ast.Assign([node.target], node.value, lineno=0) if node.value else ast.Pass()
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.Pass()

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return node.orelse if ast.unparse(node.test).endswith("TYPE_CHECKING") else node
