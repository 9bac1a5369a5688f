"""Which CPU kernels are compiled for: the host, or the one that TILEKERN_CPU names."""

import functools
import os
import platform

import numpy as np

from .._language.target import Target
from .platform import object_triple

# The features that each level of the x86-64 psABI adds.
_LEVEL_FEATURES = {
    2: "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3",
    3: "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
    4: "avx512f avx512bw avx512cd avx512dq avx512vl",
}
# The same, as far as NumPy names them: a trimmed wheel has no LLVM to ask.
_NUMPY_FEATURES = {
    2: "SSE42 POPCNT",
    3: "AVX2 F16C FMA3",
    4: "AVX512F AVX512BW AVX512CD AVX512DQ AVX512VL",
}
# LLVM aborts the process on a name that it does not know, so only these reach it.
_LEVEL_OF = {
    name: level
    for level, names in {
        1: "x86-64",
        2: "x86-64-v2 nehalem westmere sandybridge ivybridge",
        3: "x86-64-v3 haswell broadwell skylake alderlake raptorlake meteorlake znver1 znver2 znver3",
        4: "x86-64-v4 skylake-avx512 cascadelake cooperlake icelake-client icelake-server tigerlake "
        "sapphirerapids emeraldrapids graniterapids znver4 znver5",
    }.items()
    for name in names.split()
}


def x86_target(triple: str, cpu: str, features: str, level: int) -> Target:
    return Target(triple, cpu, features, {3: 32, 4: 64}.get(level, 16), level >= 3, level >= 4)


def other_target(triple: str, cpu: str, features: str) -> Target:
    return Target(triple, cpu, features, 16, triple.startswith(("aarch64", "arm64")), False)


@functools.cache
def current_target() -> Target:
    import llvmlite.binding as llvm

    triple, host, features = (
        object_triple(llvm.get_process_triple()),
        llvm.get_host_cpu_name(),
        llvm.get_host_cpu_features(),
    )
    name = os.environ.get("TILEKERN_CPU", "").strip()
    is_x86 = triple.startswith("x86_64")
    if name not in ("", host) and not (is_x86 and name in _LEVEL_OF):
        known = ", ".join(dict.fromkeys([host, *(_LEVEL_OF if is_x86 else ())]))
        raise ValueError(f"TILEKERN_CPU={name!r} is not known; unset it or use one of {known}")
    if not is_x86:
        return other_target(triple, host, features.flatten())

    lacking = {
        level: [feature for feature in names.split() if not features.get(feature)]
        for level, names in _LEVEL_FEATURES.items()
    }
    host_level = next((level - 1 for level in lacking if lacking[level]), max(lacking))
    if name not in _LEVEL_OF:
        return x86_target(triple, host, features.flatten(), host_level)
    if _LEVEL_OF[name] > host_level and name != host:
        raise ValueError(
            f"TILEKERN_CPU={name!r} cannot run on this {host}, which lacks "
            f"{', '.join(lacking[host_level + 1])}; unset it or name an older CPU"
        )
    # A name stands for its level: hosts differ in the extensions beyond, and may share a cache.
    level = min(_LEVEL_OF[name], host_level)
    return x86_target(triple, f"x86-64-v{level}" if level > 1 else "x86-64", "", level)


def baseline_target() -> Target:
    """Return the oldest CPU of this architecture."""
    import llvmlite.binding as llvm

    triple = object_triple(llvm.get_process_triple())
    is_x86 = triple.startswith("x86_64")
    return x86_target(triple, "x86-64", "", 1) if is_x86 else other_target(triple, "generic", "")


def portable_cpus(machine: str) -> list[str]:
    """What a wheel for an architecture has code for, oldest first."""
    return [f"x86-64-v{level}" for level in _LEVEL_FEATURES] if machine == "x86_64" else ["generic"]


def portable_target(machine: str, cpu: str) -> Target:
    """Linux lays out all that `platform.abi` lists alike on both architectures, so either may be the host."""
    if cpu not in (known := portable_cpus(machine)):
        raise ValueError(
            f"--cpu {cpu!r} is not known for --arch {machine}; use some of {', '.join(known)}"
        )
    triple = f"{machine}-unknown-linux-gnu"
    return (
        x86_target(triple, cpu, "", _LEVEL_OF[cpu])
        if cpu in _LEVEL_OF
        else other_target(triple, cpu, "")
    )


def runnable_cpus() -> list[str]:
    """Those of `portable_cpus` that this process may use, newest first."""
    portable = portable_cpus(platform.machine())
    if platform.machine() != "x86_64":
        return portable
    has = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    lacking = [
        level for level, names in _NUMPY_FEATURES.items() if not all(map(has.get, names.split()))
    ]
    level = min(lacking, default=max(_NUMPY_FEATURES) + 1) - 1
    if name := os.environ.get("TILEKERN_CPU", "").strip():
        if _LEVEL_OF.get(name, level + 1) > level:
            raise ValueError(
                f"TILEKERN_CPU={name!r} is not known, or cannot run on this host; unset it"
            )
        level = _LEVEL_OF[name]
    return [cpu for cpu in reversed(portable) if _LEVEL_OF[cpu] <= level]
