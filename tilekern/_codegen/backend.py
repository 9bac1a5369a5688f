"""Optimizes a kernel's LLVM code and emits it for a CPU."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import llvmlite.binding as llvm

from .._language.listings import Listing
from .._language.target import Target
from .listings import Codecs, module_text

Source: TypeAlias = Callable[..., int] | Listing


def object_code(source: Source, symbol: str, target: Target, codecs: Codecs | None = None) -> bytes:
    """An object file whose one symbol is `source`, as a C function from words to a word."""
    return bytes(_machine(target).emit_object(_optimized(source, symbol, target, codecs)))


def assembly(source: Source, symbol: str, target: Target) -> str:
    return str(_machine(target).emit_assembly(_optimized(source, symbol, target)))


def numba_version() -> str:
    import numba

    return str(numba.__version__)


@functools.cache
def _machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    reloc, model = ("static", "large") if target.is_mapped_apart else ("pic", "small")
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=3, reloc=reloc, codemodel=model
    )


def _optimized(source: Source, symbol: str, target: Target, codecs: Codecs | None = None) -> Any:
    if isinstance(source, Listing):
        module = _linked_listing(source, symbol, target, codecs)
    else:
        module = _linked(source, symbol, target)
    machine = _machine(target)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()

    # A kernel is vector code already, and unrolled by the length of its vectors. A user's loop is not.
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.slp_vectorization = tuning.loop_unrolling = False
    tuning.loop_vectorization = isinstance(source, Listing)
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return module


def _linked(function: Callable[..., int], symbol: str, target: Target) -> Any:
    from .frontend import routines_of  # It imports Numba, which a listing does not need.

    root, *callees = routines_of(function, target)
    module = llvm.parse_assembly(root.text)
    _link(module, callees)
    module.get_function(root.name).name = symbol
    return module


def _linked_listing(listing: Listing, symbol: str, target: Target, codecs: Codecs | None) -> Any:
    module = llvm.parse_assembly(module_text(listing, symbol, target, codecs))
    declared = (function.name for function in module.functions if function.is_declaration)
    # A routine's name ends in a number, which sets it apart from LLVM's and the C library's functions.
    if names := [name for name in declared if name.rpartition(".")[2].isdecimal()]:
        from .frontend import routines_named

        _link(module, routines_named(names, target))
    return module


def _link(module: Any, callees: Sequence[Any]) -> None:
    for routine in callees:
        module.link_in(llvm.parse_assembly(routine.text))
    for routine in callees:
        module.get_function(routine.name).linkage = "internal"
