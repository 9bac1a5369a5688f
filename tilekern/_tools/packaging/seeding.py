"""Compiles the runtime into the seed of this copy of the package."""

from ..._runtime import seed
from ..._runtime.compiled.records import routine
from ..._runtime.compiled.skipping import skip_masked
from ..._runtime.cpu import baseline_target
from ..._runtime.registry import compiled
from ..._schedule.needs import runtime_kernels


def write_seed() -> None:
    kernels = runtime_kernels(reduces=True, multiplies=True, has_ops=True, has_groups=True)
    kernels.append(routine(skip_masked))
    seed.write({each.name: compiled(each, baseline_target()) for each in kernels})
