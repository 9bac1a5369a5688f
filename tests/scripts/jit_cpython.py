"""Runs CPython's own tests of the language, with each test method jitted.

    python tests/scripts jit_cpython [MODULE ...]

It needs a Python that has its `test` package. Only tests that pass without `jit` are reported.
"""

import importlib
import re
import sys
import unittest
import warnings

import tilekern as tk
from tilekern._jit import policy

MODULES = """
    augassign binop bool builtin call class compare contains decorators descr dict dictcomps dictviews
    enumerate exception_variations exceptions fstring funcattrs generators genexps grammar index int iter
    iterlen keywordonlyarg list listcomps named_expressions opcodes patma positional_only_arg property
    raise range richcmp scope set setcomps slice sort super tuple unpack unpack_ex with yield_from
"""
# These lower the recursion limit, count a traceback's frames, trace lines, remove the builtins that the
# tracer uses, or expect two equal tuples to be one object.
SKIPPED = (
    "[Rr]ecursion|PEP626|test_MemoryError|Tracing|mutating_builtins|"
    "vectorcall_override|test_repeat$|safe_object_compare"
)


def _cases(suite):
    for each in suite:
        yield from _cases(each) if isinstance(each, unittest.TestSuite) else [each]


def _faults(case):
    result = unittest.TestResult()
    unittest.TestSuite([case]).run(result)
    return [text for _, text in result.errors + result.failures]


def main():
    policy._FIRST_ALLOWANCE = 10**10  # That is 10 ms, after which a long loop may finish plainly.
    warnings.simplefilter("ignore")
    ran = failed = 0
    for name in sys.argv[1:] or MODULES.split():
        module = importlib.import_module(f"test.test_{name}")
        for case in _cases(unittest.defaultTestLoader.loadTestsFromModule(module)):
            method = case._testMethodName
            if method == "runTest" or re.search(SKIPPED, case.id()) or _faults(case):
                continue
            again = type(case)(method)
            setattr(again, method, tk.jit(getattr(again, method)))
            ran += 1
            for text in _faults(again):
                failed += 1
                print(f"{case.id()}: {text.strip().splitlines()[-1]:.200}", flush=True)
    print(f"{ran:,} tests, {failed} failures")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
