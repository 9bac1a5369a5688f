"""Runs another package's own tests, with that package's public functions jitted.

    python tests/scripts jit_libraries MODULE[,MODULE...] [ARGUMENT OF PYTEST ...]

For example, with the packages installed, and pvlib's tests unpacked from its source distribution:

    python tests/scripts jit_libraries scipy.stats --pyargs scipy.stats.tests.test_stats -m "not slow"
    python tests/scripts jit_libraries sklearn.metrics --pyargs sklearn.metrics.tests.test_regression
    python tests/scripts jit_libraries pvlib pvlib-0.16.1/tests

Every function of the modules, and of the public submodules that they import, is replaced wherever the
package names it. No call is left to Python for being small. Tests that fail are run again without `jit`, and
only those that then pass are reported. One that compares exact bits or expects a floating-point warning
may be among them.
"""

import functools
import importlib
import os
import subprocess
import sys
import tempfile
import types
from pathlib import Path

import pytest

MODULES, FAILURES = "JITTED_MODULES", "JITTED_FAILURES"


def _public_functions(name):
    importlib.import_module(name)
    for path, module in [*sys.modules.items()]:
        if f"{path}.".startswith(f"{name}.") and "._" not in path:
            for each in dir(module):
                function = getattr(module, each, None) if each[0] != "_" else None
                if type(function) is types.FunctionType and function.__module__.startswith(name):
                    yield function


def _as_function(jitted):
    """Mocks compare calls by a signature only if they spy on a true function."""
    return functools.wraps(jitted.__wrapped__)(lambda *args, **keywords: jitted(*args, **keywords))


def pytest_collection_finish(session):
    """This file is also the plugin that the run loads. Collecting tests may need the plain functions."""
    if names := [*filter(None, os.environ[MODULES].split(","))]:
        import tilekern as tk
        from tilekern._jit import policy

        policy._FIRST_ALLOWANCE = (
            10**10
        )  # That is 10 ms, after which a Python loop may finish plainly.
        jitted = {
            id(each): _as_function(tk.jit(each))
            for name in names
            for each in _public_functions(name)
        }
        packages = {name.partition(".")[0] for name in names}
        tests = {getattr(each, "module", None) for each in session.items}
        for name, module in [*sys.modules.items()]:
            if name.partition(".")[0] in packages or module in tests:
                found = {key: jitted[id(v)] for key, v in vars(module).items() if id(v) in jitted}
                vars(module).update(found)


def pytest_collectreport(report):
    if report.failed:
        pytest.exit(
            f"cannot collect {report.nodeid}: {report.longrepr}", pytest.ExitCode.USAGE_ERROR
        )


def pytest_runtest_logreport(report):
    if report.failed:
        with open(os.environ[FAILURES], "a", encoding="utf-8") as file:
            print(report.nodeid, file=file)


def pytest_collection_modifyitems(items):
    if not os.environ[MODULES]:
        failed = set(Path(os.environ[FAILURES]).with_name("jitted").read_text("utf-8").splitlines())
        items[:] = [each for each in items if each.nodeid in failed]


def _failures(modules, arguments, path):
    path.touch()
    settings = {MODULES: modules, FAILURES: str(path), "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "pytest", "-p", "jit_libraries", "-q", *arguments]
    status = subprocess.run(command, env=os.environ | settings, check=False).returncode
    if status not in (0, 1):
        sys.exit(f"pytest ended with status {status}")
    return set(path.read_text("utf-8").splitlines())


def main():
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    modules, *arguments = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        failed = _failures(modules, arguments, Path(folder, "jitted"))
        if failed:
            failed -= _failures("", [*arguments, "--tb=no"], Path(folder, "plain"))
    print(f"{len(failed)} tests fail only under jit", *sorted(failed), sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
