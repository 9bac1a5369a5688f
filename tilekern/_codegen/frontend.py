"""Runs Numba's bytecode analysis, type inference and lowering on the kernel language.

The contexts are private. They hold none of Numba's array library, which takes a second to load,
they leave the application's own Numba code alone, and they stop at unoptimized LLVM IR, so that one
function can be compiled for any CPU.
"""

import functools
import types as python_types
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core import base, compiler, funcdesc, lowering, ssa, targetconfig, typed_passes, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import context as typing_context
from numba.core.typing import signature

from .._language.target import Target
from . import lanes, memory, operators, records, straight_line, tables
from .desugar import desugar
from .numba_types import NOTHING, Constant, pack, type_of, unpack
from .values import Code, as_value

# Importing these registers their emitters. Naming them here does it even where imports are lazy.
_EMITTER_MODULES = lanes, memory, operators, records, tables


@dataclass
class Routine:
    """One Python function, lowered for one tuple of argument types."""

    name: str
    result: Any
    signature: Any
    text: str
    callees: list["Routine"]


class Frontend:
    """Lowers functions for one target, each once."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._typing = _TypingContext(self)
        self._lowering = _LoweringContext(self._typing, self)
        self._routines: dict[str, Routine] = {}
        self.lower = functools.cache(self._lower)
        self.result_type = functools.cache(self._result_type)

    def code(self, builder: Any) -> Code:
        return Code(builder, self.target, self._call_routine)

    def _lower(self, function: Any, args: tuple[Any, ...]) -> Routine:
        if not isinstance(function, python_types.FunctionType):
            raise TypeError(f"{function!r} is not part of the kernel language")
        with targetconfig.ConfigStack().enter(compiler.Flags()):
            function_ir = compiler.run_frontend(function)
            desugar(function_ir)
            lower = self._lower_directly if len(function_ir.blocks) == 1 else self._lower_by_numba
            lowered, result = lower(function_ir, args)
        if vars(function).get("is_inlined"):
            lowered.attributes.add("alwaysinline")
        names = [declared.name for declared in lowered.module.functions]
        callees = [self._routines[callee] for callee in names if callee in self._routines]
        routine = Routine(lowered.name, result, lowered.ftype, str(lowered.module), callees)
        self._routines[routine.name] = routine
        return routine

    def _name(self, function_ir: Any) -> str:
        """Return a unique name. Call this only after the function's callees are lowered."""
        return f"{function_ir.func_id.func_name}.{len(self._routines)}"

    def _lower_by_numba(self, function_ir: Any, args: tuple[Any, ...]) -> tuple[Any, Any]:
        """Return the LLVM function and the type of its result."""
        function_ir = ssa.reconstruct_ssa(function_ir)
        typemap, result, calls, _ = typed_passes.type_inference_stage(
            self._typing, self._lowering, function_ir, args, None
        )
        function_ir = typed_passes.PreLowerStripPhis()._strip_phi_nodes(function_ir)
        name = self._name(function_ir)
        description = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            function_ir, typemap, result, calls, lambda *_, **__: name, True, False, ()
        )
        lowered = lowering.Lower(self._lowering, _Library(), description, function_ir)
        lowered.lower_normal_function(description)
        return lowered.function, result

    def _lower_directly(self, function_ir: Any, args: tuple[Any, ...]) -> tuple[Any, Any]:
        """Emit the body twice: once to learn the result's type, and once to keep."""
        (block,) = function_ir.blocks.values()
        builder, values = self._new_function("scratch", ir.VoidType(), args)
        result = type_of(straight_line.emit(self.code(builder), block, values))
        returned = self._lowering.get_value_type(result)
        builder, values = self._new_function(self._name(function_ir), returned, args)
        builder.ret(
            pack(self._lowering, builder, straight_line.emit(self.code(builder), block, values))
        )
        builder.function.attributes.add("nounwind")
        return builder.function, result

    def _new_function(self, name: str, result: Any, args: tuple[Any, ...]) -> tuple[Any, list[Any]]:
        """Return a builder at the start of a new function, and the function's arguments."""
        parameters = [self._lowering.get_value_type(arg) for arg in args]
        function = ir.Function(ir.Module(), ir.FunctionType(result, parameters), name)
        builder = ir.IRBuilder(function.append_basic_block())
        return builder, [unpack(builder, *pair) for pair in zip(args, function.args, strict=True)]

    def _result_type(self, callee: Any, args: tuple[Any, ...]) -> Any:
        """Emit the call into a scratch function and see what comes out: no emitter needs a typer."""
        builder, values = self._new_function("scratch", ir.VoidType(), args)
        return type_of(as_value(self.code(builder).call(callee.value, *values)))

    def _call_routine(self, code: Code, callee: Any, *args: Any) -> Any:
        values = tuple(as_value(arg) for arg in args)
        routine = self.lower(callee, tuple(type_of(value) for value in values))
        packed = (pack(self._lowering, code.builder, value) for value in values)
        result = code.call_named(routine.name, routine.signature.return_type, *packed)
        return unpack(code.builder, routine.result, result)


_frontend = functools.cache(Frontend)


def routines_of(function: Any, target: Target) -> list[Routine]:
    """Lower a function of words. Return its routine, and then all that it calls."""
    with global_compiler_lock:
        routines = [
            _frontend(target).lower(function, (types.int64,) * function.__code__.co_argcount)
        ]
    return _with_callees(routines)


def call_routine(code: Code, callee: Any, *args: Any) -> Any:
    """Emit a call of a function of the kernel language, from code that is not written in it."""
    with global_compiler_lock:
        return _frontend(code.target)._call_routine(code, callee, *args)


def routines_named(names: list[str], target: Target) -> list[Routine]:
    """Return the routines that `call_routine` has called by these names, and all that they call."""
    return _with_callees([_frontend(target)._routines[name] for name in names])


def _with_callees(routines: list[Routine]) -> list[Routine]:
    for routine in routines:
        routines.extend(callee for callee in routine.callees if callee not in routines)
    return routines


class _TypingContext(typing_context.BaseContext):  # type: ignore[misc]
    def __init__(self, frontend: Frontend) -> None:
        super().__init__()
        self._frontend = frontend

    def resolve_value_type(self, value: Any) -> Any:
        return type_of(as_value(value)) if type(value) is not tuple else Constant(value)

    def resolve_function_type(self, callee: Any, args: Any, keywords: Any) -> Any:
        return signature(self._frontend.result_type(callee, tuple(args)), *args)


class _LoweringContext(base.BaseContext):  # type: ignore[misc]
    def __init__(self, typing: _TypingContext, frontend: Frontend) -> None:
        super().__init__(typing, "cpu")
        self._frontend = frontend
        self.call_conv = _PlainCalls(self)

    call_conv: Any = None

    def codegen(self) -> None:
        """Numba generates no machine code here: `backend` does."""

    def get_abi_sizeof(self, llvm_type: Any) -> None:
        """Numba asks only for the sake of debug information, of which there is none."""

    def get_function(self, callee: Constant, call: Any) -> Any:
        def emit(builder: Any, args: Any, location: Any) -> Any:
            values = [unpack(builder, *pair) for pair in zip(call.args, args, strict=True)]
            result = self._frontend.code(builder).call(callee.value, *values)
            return pack(self, builder, as_value(result))

        return emit

    def get_constant_generic(self, builder: Any, numba_type: Any, constant: Any) -> Any:
        if isinstance(constant, int | float):
            return self.cast(
                builder, as_value(constant).llvm, type_of(as_value(constant)), numba_type
            )
        return NOTHING

    def cast(self, builder: Any, llvm: Any, source: Any, to: Any) -> Any:
        if source is types._undef_var:
            return self.get_constant_null(to)
        if source == to:
            return llvm
        if isinstance(to, types.BaseTuple):
            pairs = enumerate(zip(source, to, strict=True))
            items = [self.cast(builder, builder.extract_value(llvm, n), *pair) for n, pair in pairs]
            return self.make_tuple(builder, to, items)
        example, value = unpack(builder, to, None), unpack(builder, source, llvm)
        return operators.like(self._frontend.code(builder), example, value).llvm

    def get_return_value(self, builder: Any, numba_type: Any, llvm: Any) -> Any:
        return llvm


class _PlainCalls:
    """A calling convention without Numba's status code: nothing raises."""

    def __init__(self, context: _LoweringContext) -> None:
        self._llvm_type = context.get_value_type

    def get_function_type(self, result: Any, args: Any) -> Any:
        return ir.FunctionType(self._llvm_type(result), [self._llvm_type(arg) for arg in args])

    def decorate_function(self, function: Any, *_: Any, **__: Any) -> None:
        function.attributes.add("nounwind")

    def init_call_helper(self, builder: Any) -> None:
        return None

    def decode_arguments(self, builder: Any, args: Any, function: Any) -> Any:
        return function.args

    def return_value(self, builder: Any, llvm: Any) -> None:
        builder.ret(llvm)


class _Library:
    def create_ir_module(self, name: str) -> Any:
        return ir.Module(name)
