"""From object code to a shared library."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

# Nothing is linked in. The few functions that kernels call, from Python, libc and libm, are in
# every Python process; left unversioned, they tie the library to no release of glibc.
_FLAGS = "-shared", "-nostdlib", "-s"
_LINKER_FLAGS = "--build-id=none", "--hash-style=sysv", "-z", "noexecstack", "-z", "now"
_EMULATIONS = {"aarch64": "aarch64linux", "x86_64": "elf_x86_64"}  # as `ld -m` names them


def find_linker(machine: str) -> list[str]:
    """Return the command, with its flags, that links for an architecture."""
    if sys.platform != "linux":
        raise ValueError("trimmed wheels can be built only on Linux")
    if machine != platform.machine():
        return [*_cross_linker(machine), *_FLAGS, *_LINKER_FLAGS]
    command = shlex.split(os.environ.get("CC", "")) or ["cc"]
    if not shutil.which(command[0]):
        raise ValueError(
            f"a C toolchain is needed to link the kernels, and {command[0]!r} was not found; "
            "install gcc or clang, or name one in CC"
        )
    return [*command, *_FLAGS, ",".join(["-Wl", *_LINKER_FLAGS])]


def _cross_linker(machine: str) -> list[str]:
    """With nothing to link in, a bare linker serves, which is far smaller than a cross-compiler."""
    command = shlex.split(os.environ.get("LD", "")) or [f"{machine}-linux-gnu-ld"]
    command += ["-m", _EMULATIONS[machine]]
    if not shutil.which(command[0]):
        problem = "was not found"
    elif subprocess.run([*command, "--version"], capture_output=True).returncode:
        problem = "cannot link for it"  # Build environments often name the host's linker in LD.
    else:
        return command
    raise ValueError(
        f"a linker for {machine} is needed, and {command[0]!r} {problem}; install the package "
        f"binutils-{machine.replace('_', '-')}-linux-gnu and leave LD unset, or name another in LD"
    )


def link(linker: list[str], objects: Mapping[str, bytes]) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        folder, files = Path(name), []
        # Kernels of a like size tend to have like code, which compresses better side by side.
        for n, kernel in enumerate(sorted(objects, key=lambda name: (len(objects[name]), name))):
            files.append(f"{n}.o")
            (folder / files[-1]).write_bytes(objects[kernel])
        (folder / "objects").write_text("\n".join(files))
        # The linker runs in another folder, where a relative path would not find it.
        program = Path(shutil.which(linker[0]) or linker[0]).absolute()
        command = [str(program), *linker[1:], "-o", "kernels.so", "@objects"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode or not (folder / "kernels.so").exists():
            raise ValueError(f"linking with {linker[0]} failed: {done.stderr.strip()[-2000:]}")
        return (folder / "kernels.so").read_bytes()
