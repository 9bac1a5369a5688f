"""Links a kernel's routines into one function, optimizes it and emits it for a CPU."""

import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock

from .._language.target import Target
from .frontend import Frontend


def object_code(function: Callable[..., int], symbol: str, target: Target) -> bytes:
    """An object file whose one symbol is `function`, as a C function from words to a word."""
    return bytes(_machine(target).emit_object(_optimized(function, symbol, target)))


def assembly(function: Callable[..., int], symbol: str, target: Target) -> str:
    return str(_machine(target).emit_assembly(_optimized(function, symbol, target)))


_frontend = functools.cache(Frontend)


@functools.cache
def _machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    reloc, model = ("static", "large") if target.is_mapped_apart else ("pic", "small")
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=3, reloc=reloc, codemodel=model
    )


def _optimized(function: Callable[..., int], symbol: str, target: Target) -> Any:
    with global_compiler_lock:
        root = _frontend(target).lower(function, (types.int64,) * function.__code__.co_argcount)
    routines = [root]
    for routine in routines:
        routines.extend(callee for callee in routine.callees if callee not in routines)

    machine = _machine(target)
    module = llvm.parse_assembly(root.text)
    for routine in routines[1:]:
        module.link_in(llvm.parse_assembly(routine.text))
    for routine in routines[1:]:
        module.get_function(routine.name).linkage = "internal"
    module.get_function(root.name).name = symbol
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()

    # The code is vector code already, and unrolled by the length of its vectors.
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return module
