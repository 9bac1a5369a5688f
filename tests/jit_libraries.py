"""Runs another package's own tests, with that package's public functions jitted.

    python tests/jit_libraries.py MODULE[,MODULE...] [ARGUMENT OF PYTEST ...]

For example, with the packages installed, and pvlib's tests unpacked from its source distribution:

    python tests/jit_libraries.py scipy.stats --pyargs scipy.stats.tests.test_stats -m "not slow"
    python tests/jit_libraries.py sklearn.metrics,sklearn.preprocessing --pyargs sklearn.metrics
    python tests/jit_libraries.py pvlib pvlib-0.16.1/tests

Every function of the modules, and of their public submodules, is replaced wherever the package names it.
No call is left to Python for being small. Tests that fail are run again without `jit`, and only those that
then pass are reported. A test that compares exact bits or expects a floating-point warning may be among them.
"""

import importlib
import os
import pkgutil
import subprocess
import sys
import tempfile
import types
from pathlib import Path

MODULES, FAILURES = "JITTED_MODULES", "JITTED_FAILURES"


def _public_functions(name):
    module = importlib.import_module(name)
    for each in dir(module):
        function = getattr(module, each, None) if each[0] != "_" and each != "test" else None
        if type(function) is types.FunctionType and function.__module__.startswith(name):
            yield function
    for each in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not each.name.startswith(("_", "test", "conftest")):
            yield from _public_functions(f"{name}.{each.name}")


def pytest_configure():
    """This file is also the plugin that the run loads."""
    if names := [*filter(None, os.environ[MODULES].split(","))]:
        import tilekern as tk
        from tilekern._jit import policy

        policy._FIRST_ALLOWANCE = 10**10  # That is 10 ms, after which a Python loop may finish plainly.
        jitted = {id(each): tk.jit(each) for name in names for each in _public_functions(name)}
        packages = {name.partition(".")[0] for name in names}
        for name, module in [*sys.modules.items()]:
            if name.partition(".")[0] in packages:
                found = {key: jitted[id(v)] for key, v in vars(module).items() if id(v) in jitted}
                vars(module).update(found)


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
    settings = {MODULES: modules, FAILURES: str(path), "PYTHONPATH": str(Path(__file__).parent)}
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
