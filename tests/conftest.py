import gc
import inspect
import itertools
import os
import random
import warnings

import numpy as np
import pytest

import tilekern as tk


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="every op on every dtype, not a sample")
    parser.addoption("--slow", action="store_true", help="the tests marked slow too")


def pytest_collection_modifyitems(config, items):
    if not (config.getoption("slow") or config.getoption("full")):
        config.hook.pytest_deselected(items=[each for each in items if _is_slow(each)])
        items[:] = [each for each in items if not _is_slow(each)]


def _is_slow(item):
    return item.get_closest_marker("slow") is not None


def _refuse_skip(report):
    """In CI, what is skipped for want of a library is a failure."""
    lacks_library = report.skipped and "could not import" in str(report.longrepr)
    if lacks_library and os.environ.get("TILEKERN_TEST_EVERY_LIBRARY"):
        report.outcome, report.longrepr = "failed", str(report.longrepr)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return _refuse_skip((yield))


def pytest_generate_tests(metafunc):
    """A test marked `matrix(rows, columns, always)` runs on their pairs, or on a seeded sample.

    The sample has each row with the columns in `always` and at least one more, and touches every column.
    """
    marker = metafunc.definition.get_closest_marker("matrix")
    if marker is None:
        return
    rows, columns, always = (*marker.args, ())[:3]
    pairs = list(itertools.product(rows, columns))
    if not metafunc.config.getoption("full"):
        shuffled = random.Random(metafunc.definition.name).sample(columns, len(columns))
        dealt, each = itertools.cycle(shuffled), -(-len(columns) // len(rows))
        chosen = {row: {*always, *itertools.islice(dealt, each)} for row in rows}
        pairs = [(row, column) for row, column in pairs if column in chosen[row]]
    metafunc.parametrize(list(inspect.signature(metafunc.function).parameters)[:2], pairs)


def pytest_configure(config):
    """Kernels are cached beside pytest's own files, not in the user's cache."""
    os.environ.setdefault("TILEKERN_CACHE_DIR", str(config.rootpath / ".pytest_cache" / "kernels"))
    # The scripts that tests start need the helpers too.
    paths = os.environ.get("PYTHONPATH"), str(config.rootpath / "tests" / "helpers")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    gc.set_threshold(100_000)  # the compiler makes millions of objects, and few are garbage


@pytest.fixture(autouse=True)
def _quiet_reference():
    """NumPy, the reference, warns where tilekern does not."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(2026)


@pytest.fixture
def threads_restored():
    before = tk.get_num_threads()
    yield
    tk.set_num_threads(before)


@pytest.fixture(params=[1, 3], ids="{}threads".format)
def threads(request, threads_restored):
    tk.set_num_threads(request.param)
    return request.param
