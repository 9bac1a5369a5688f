"""Which platforms tilekern refuses, and what it asks of Windows."""

import ctypes
import os
import subprocess
import sys
import types

import pytest
from support import run_python

from tilekern._runtime import platform
from tilekern._runtime.cores import usable_cores


def import_on(system, machine, bits=64):
    """Import tilekern in a process that describes itself so. Return what it wrote to stderr."""
    source = f"""
import ctypes, logging, numpy, platform, sys
sys.platform, sys.maxsize, platform.machine = {system!r}, 2 ** {bits - 1} - 1, lambda: {machine!r}
sys.version = sys.version.replace("AMD64", {machine!r})
import tilekern
"""
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("system", "machine", "bits"),
    [
        ("win32", "ARM64", 64),
        ("linux", "ppc64le", 64),
        ("linux", "riscv64", 64),
        ("linux", "s390x", 64),
        ("linux", "x86_64", 32),
        ("cygwin", "x86_64", 64),
    ],
)
def test_an_unsupported_platform_is_named_at_import(system, machine, bits):
    error = import_on(system, machine, bits).splitlines()[-1]
    assert error.startswith("ImportError: ")
    assert f"{bits}-bit Python on {system.replace('win32', 'Windows')} {machine};" in error


@pytest.mark.skipif(os.name != "posix", reason="imports as on a POSIX system")
@pytest.mark.parametrize(("system", "machine"), [("darwin", "arm64"), ("linux", "aarch64")])
def test_a_supported_platform_imports(system, machine):
    assert import_on(system, machine) == ""


@pytest.mark.parametrize(
    ("succeeds", "process", "system", "expected"),
    [
        (True, 0b1010_0001, 0xFF, 3),
        (True, 1 << 63, 2**64 - 1, 1),
        (True, 2**64 - 1, 2**64 - 1, 96),  # A mask describes only one group of 64 cores.
        (True, 0, 0, 96),  # The process has threads in several groups.
        (False, 0, 0, 96),
    ],
)
def test_windows_affinity_masks(succeeds, process, system, expected, monkeypatch, tmp_path):
    def get_masks(handle, own, every):
        own._obj.value, every._obj.value = process, system
        return succeeds

    kernel32 = types.SimpleNamespace(GetProcessAffinityMask=get_masks)
    with monkeypatch.context() as patch:
        patch.setattr(platform, "sys", types.SimpleNamespace(platform="win32"))
        patch.setattr(ctypes, "WinDLL", lambda name: kernel32, raising=False)
        patch.setattr(os, "cpu_count", lambda: 96)
        assert usable_cores(tmp_path) == expected


@pytest.mark.skipif(sys.platform != "win32", reason="uses Windows' calls")
def test_the_default_thread_count_follows_windows_affinity():
    source = """
        import ctypes
        assert ctypes.windll.kernel32.SetProcessAffinityMask(ctypes.c_void_p(-1), ctypes.c_size_t(1))
        print(tk.get_num_threads())
        """
    assert run_python(source, TILEKERN_NUM_THREADS="", OMP_NUM_THREADS="").stdout == "1\n"
