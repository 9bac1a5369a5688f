import os

import numpy as np
import pytest

import tilekern as tk


def pytest_configure(config):
    """Kernels are cached beside pytest's own files, not in the user's cache."""
    os.environ.setdefault("TILEKERN_CACHE_DIR", str(config.rootpath / ".pytest_cache" / "kernels"))


@pytest.fixture(autouse=True)
def _quiet_reference():
    """NumPy, the reference, warns where tilekern does not."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(2026)


@pytest.fixture(params=[1, 3], ids="{}threads".format)
def threads(request):
    before = tk.get_num_threads()
    tk.set_num_threads(request.param)
    yield request.param
    tk.set_num_threads(before)
