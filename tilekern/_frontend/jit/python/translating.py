"""Turns a function's bytecode into a function that does the same through a trace's hooks.

It needs no source. The new code has the old one's file, lines, names and globals, so tracebacks and
warnings point at the user's line. Its blocks follow each other in a loop, and `at` says which is next.
"""

import ast
import dis
import functools
import inspect
import sys
import types
from typing import Any, NamedTuple

from .flow import Flow, variable_actions
from .instructions import Untranslatable, loading_global, source_of

_NEWEST_KNOWN = 3, 15
_IS_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_LOOP_SLOTS = 1 + (sys.version_info >= (3, 15))  # of the stack. The lower one has the iterator
_LOADS_METHOD = "LOAD_METHOD", "LOAD_ATTR"
# What is known to look into its caller's variables, where it would find stand-ins.
_INSPECTORS = {
    "locals",
    "vars",
    "eval",
    "exec",
    "dir",
    "breakpoint",
    "_getframe",
    "currentframe",
    "evaluate",
    "query",
}


class Translation(NamedTuple):
    code: types.CodeType  # it takes the trace, the function, the constants and then the arguments
    constants: tuple[Any, ...]


def translated(code: types.CodeType) -> Translation | str:
    """Or why there is none."""
    return _translated(code, id(code))


@functools.lru_cache(1024)
def _translated(code: types.CodeType, identity: int) -> Translation | str:
    if sys.version_info[:2] > _NEWEST_KNOWN:
        return "a Python whose bytecode is not known"
    if code.co_flags & _IS_ASYNC:
        return "a coroutine"
    if inspectors := _INSPECTORS & {*code.co_names}:
        return f"a function that uses {min(inspectors)}"
    if {*code.co_freevars} & {*code.co_varnames}:
        return "a name that is both captured and local"
    try:
        return _Translator(code).translation()
    except Untranslatable as error:
        return str(error)


class _Translator:
    def __init__(self, code: types.CodeType) -> None:
        self._code, self._flow = code, Flow(code)
        names = dict.fromkeys([*code.co_varnames, *code.co_cellvars, *code.co_freevars])
        self._variables = {name: f"v{n}" for n, name in enumerate(names)}
        self._constants: list[Any] = []
        self._loop_keys: dict[int, str] = {}
        self._yields = bool(code.co_flags & inspect.CO_GENERATOR)  # so no round may be skipped
        self._named_rest = ""  # the variable of `**keywords`
        self._lines: list[tuple[str, int]] = []
        self._line, self._indent, self._keywords = code.co_firstlineno, "", ()
        self._cleared = {
            each.argval for each in self._flow.steps if each.opname == "LOAD_FAST_AND_CLEAR"
        }

    def translation(self) -> Translation:
        code, flow = self._code, self._flow
        self._write(f"def function(t, f, K, {self._parameters()}):")
        for n, name in enumerate(code.co_freevars):
            self._write(f" {self._variables[name]} = f.__closure__[{n}]")
        self._write(" at, frame = 0, []", " while True:")
        starts = {0, *(flow.numbers[each.target] for each in flow.handlers if each)}
        for n in flow.depths:
            following = [later for later, _ in flow.successors(n)]
            if following != [n + 1] or flow.handlers[n] is not flow.handlers[n + 1]:
                starts.update(following, [n + 1])
        ordered = sorted(starts)
        for start, stop in zip(ordered, [*ordered[1:], len(flow.steps)], strict=True):
            if start in flow.depths:
                self._block(start, stop)
        return Translation(self._compiled(), tuple(self._constants))

    def _parameters(self) -> str:
        code = self._code
        names = [self._variables[name] for name in code.co_varnames]
        only, count, named = code.co_posonlyargcount, code.co_argcount, code.co_kwonlyargcount
        stars = iter(names[count + named :])
        star = "*" + next(stars) if code.co_flags & inspect.CO_VARARGS else "*" * bool(named)
        last = "**" + next(stars) if code.co_flags & inspect.CO_VARKEYWORDS else ""
        parts = [*names[:only], "/", *names[only:count], star, *names[count : count + named], last]
        self._named_rest = last.lstrip("*")
        return ", ".join(filter(None, parts))

    def _block(self, start: int, stop: int) -> None:
        handler = self._flow.handlers[start]
        self._indent = "  "
        self._write(
            f"if at == {start}:",
            f" t.steps += {stop - start}; at = {stop}",
            " try:" if handler else " if 1:",
        )
        self._indent = "    "
        self._write(f"t.own({self._named_rest})" if self._named_rest and not start else "pass")
        for n in range(start, stop):
            step = self._flow.steps[n]
            self._line = (step.positions and step.positions.lineno) or self._line
            if count := self._flow.tested_at(n):
                self._write(self._point_at(n, "branch", count) or "pass")
            if step.opcode in dis.hasjrel:
                self._jump(n, step)
            else:
                self._step(n, step)
        if handler:
            slots = [f"s{handler.depth + n} = 0; " for n in range(handler.lasti)]
            caught = (
                f"s{handler.depth + handler.lasti} = c; at = {self._flow.numbers[handler.target]}"
            )
            self._indent = "   "
            self._write(
                "except t.builtins.BaseException as c:", f" {''.join(slots)}{caught}; continue"
            )

    def _step(self, n: int, step: dis.Instruction) -> None:
        depth = self._flow.depths[n]
        if step.opname == "KW_NAMES":
            self._keywords = self._code.co_consts[step.arg or 0]
        self._look_around(n, step)
        if actions := variable_actions(step):
            self._variable_step(n, step, actions)
        elif (
            step.opname == "LOAD_GLOBAL"
            and step.argval == "super"
            and "__class__" in self._code.co_freevars
        ):
            owner, first = self._variables["__class__"], self._code.co_varnames[0]
            instance = self._variables[first] + ".cell_contents" * (first in self._code.co_cellvars)
            self._write(loading_global(f"t.super_of(f, {owner}, {instance})", step, depth))
        elif step.opname == "LOAD_ATTR" and self._flow.is_called_with_stars(n):
            self._write(f"s{depth - 1} = t.method(s{depth - 1}, {self._constant(step.argval)})")
        else:
            self._write(source_of(step, depth, self._constant, self._keywords) or "pass")
        if step.opname == "GET_ITER":
            self._write(
                self._loop_at(n + 1, "entered_loop", self._flow.bound_before[n])[1] or "pass"
            )
        if step.opname == "CALL":
            self._keywords = ()
        for _, change in self._flow.successors(n):
            self._write(self._dropping(depth + change, depth))

    def _look_around(self, n: int, step: dis.Instruction) -> None:
        """What a step's neighbours say about it."""
        flow, depth = self._flow, self._flow.depths[n]
        top = f"s{depth - 1}"
        if step.opname == "GET_ITER" and not flow.ignores_items(n):
            self._write(f"{top} = t.unrolled({top}, {flow.is_after_literal_call(n)})")
        elif step.opname == "CALL" and not step.arg:
            after, callee = next(flow.beside(n, 1)), f"s{depth - 2}"
            if flow.is_after_literal_call(n):  # from 3.15 a generator gets its own iterator
                self._write(f"{top} = t.unrolled({top}, True)")
            # From 3.14, `tuple` of a generator expression is such a loop.
            if after.opname == "UNPACK_SEQUENCE" or flow.starts_loop(n + 1):
                self._write(f"{callee} = t.offered({callee}, t.builtins.tuple, t.NULL)")
            elif after.opname == "CALL" and after.arg == 1:
                self._write(f"{callee} = t.offered({callee}, s{depth - 4}, s{depth - 3})")
        elif step.opname in _LOADS_METHOD and step.argval == "resize" and flow.discards_call(n):
            # NumPy counts the array's references, and a trace holds more of them.
            raise Untranslatable("a function that resizes an array in place")

    def _variable_step(self, n: int, step: dis.Instruction, actions: list[tuple[str, str]]) -> None:
        depth, kind, variable = self._flow.depths[n], step.opname, self._variables[actions[0][1]]
        unbound = "except t.builtins.UnboundLocalError:"
        if kind == "MAKE_CELL":
            self._write(f"try: {variable} = t.cell({variable})", f"{unbound} {variable} = t.cell()")
        elif kind == "LOAD_FAST_AND_CLEAR":
            self._write(
                f"try: s{depth} = {variable}; del {variable}", f"{unbound} s{depth} = t.NULL"
            )
        elif kind == "LOAD_DEREF":
            is_free = step.argval in self._code.co_freevars
            self._write(
                f"s{depth} = t.load_cell({variable}, {self._constant(step.argval)}, {is_free})"
            )
        elif kind == "STORE_DEREF":
            self._write(f"t.store_cell({variable}, s{depth - 1})")
        elif "_DEREF" in kind:
            raise Untranslatable(f"the instruction {kind}")
        else:
            for action, name in actions:
                variable, depth = (
                    self._variables[name],
                    depth + {"LOAD": 1, "STORE": -1}.get(action, 0),
                )
                texts = {"LOAD": f"s{depth - 1} = {variable}", "STORE": f"{variable} = s{depth}"}
                self._write(texts.get(action, f"del {variable}"))
                if action == "STORE" and name in self._cleared:
                    self._write(f"if {variable} is t.NULL: del {variable}")
            # An array that nothing will read need never be computed.
            for name in (
                {name for action, name in actions if action != "DELETE"}
                - self._flow.needed_after[n]
                - self._cleared
            ):
                variable = self._variables[name]
                self._write(f"if t.builtins.type({variable}) in t.STAND_INS: {variable} = None")

    def _jump(self, n: int, step: dis.Instruction) -> None:
        name, depth = step.opname, self._flow.depths[n]
        (target, change), *others = self._flow.successors(n)
        top, again = f"s{depth - 1}", f"{self._next_round(target)}; " if target <= n else ""
        go = f"{self._dropping(depth + change, depth)}; {again}at = {target}; continue"
        if name == "FOR_ITER":
            self._write(
                f"s{depth} = t.advance(s{depth - _LOOP_SLOTS})", f"if s{depth} is t.NULL: {go}"
            )
        elif "_IF_" in name:
            test = f"{top} is None" if "NONE" in name else f"t.truth({top})"
            self._write(f"if {'not ' * ('FALSE' in name or 'NOT_NONE' in name)}{test}: {go}")
            self._write(self._dropping(depth + others[0][1], depth))
        elif name.startswith("JUMP"):
            self._write(go)
        else:
            raise Untranslatable(f"the instruction {name}")

    def _next_round(self, head: int) -> str:
        iterator, call = self._loop_at(head, "counted_loop", self._flow.bound_before[head])
        if iterator == "None":
            call = self._point_at(head, "uncounted_loop", 0)
        return call or f"t.loop({iterator})"

    def _point_at(self, n: int, hook: str, count: int) -> str:
        """A call of the hook, if rounds can start here. It may replace so many values on the stack too.

        A handler would find the variables of some rounds ago, so there must be none.
        """
        flow, needed = self._flow, self._flow.needed_before[n]
        if self._yields or flow.handlers[n] or not needed <= flow.bound_before[n] - self._cleared:
            return ""
        slots, below = [f"s{each}, " for each in range(flow.depths[n])], flow.depths[n] - count
        key = self._loop_keys.setdefault(n, self._constant(object()))
        variables = self._listed(needed) + "".join(slots[below:])
        around = "".join(["frame, ", *slots[:below]])
        return (
            f"{variables}= t.{hook}({key}, ({around}), ({variables}){f', {count}' * bool(count)})"
        )

    def _listed(self, names: set[str]) -> str:
        return "f, " + "".join(f"{self._variables[name]}, " for name in sorted(names))

    def _loop_at(self, head: int, hook: str, bound: set[str]) -> tuple[str, str]:
        """Its iterator; and a call of the hook, if its rounds can be repeated without their code."""
        flow = self._flow
        while flow.steps[head].opname == "EXTENDED_ARG":
            head += 1
        if flow.steps[head].opname != "FOR_ITER":
            return "None", ""
        iterator, actions = (
            f"s{flow.depths[head] - _LOOP_SLOTS}",
            variable_actions(flow.steps[head + 1]),
        )
        needed, is_stored = flow.needed_after[head], bool(actions) and actions[0][0] == "STORE"
        is_free = is_stored and actions[0][1] not in needed and not self._yields
        if not is_free or not needed <= bound - self._cleared:
            return iterator, ""
        key = self._loop_keys.setdefault(head, self._constant(object()))
        variables = self._listed(needed)
        return iterator, f"{variables}= t.{hook}({key}, {iterator}, ({variables}))"

    def _dropping(self, low: int, high: int) -> str:
        return "".join(f"s{n} = " for n in range(low, high)) + "None" if low < high else "pass"

    def _constant(self, value: Any) -> str:
        self._constants.append(value)
        return f"K[{len(self._constants) - 1}]"

    def _write(self, *texts: str) -> None:
        self._lines += [(self._indent + text, self._line) for text in texts]

    def _compiled(self) -> types.CodeType:
        code, tree = self._code, ast.parse("\n".join(text for text, _ in self._lines))
        names = {own: name for name, own in self._variables.items()}
        node: Any
        for node in ast.walk(tree):
            if hasattr(node, "lineno"):
                node.lineno = node.end_lineno = self._lines[node.lineno - 1][1]
                node.col_offset = node.end_col_offset = 0
            if field := {ast.Name: "id", ast.arg: "arg", ast.ExceptHandler: "name"}.get(type(node)):
                own = getattr(node, field)
                setattr(node, field, own and names.get(own, f".{own}"))
        new: Any = next(
            each
            for each in compile(tree, code.co_filename, "exec").co_consts
            if inspect.iscode(each)
        )
        return new.replace(co_name=code.co_name, co_qualname=code.co_qualname)  # type: ignore[no-any-return]
