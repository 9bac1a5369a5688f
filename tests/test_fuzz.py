"""A short run of the differential fuzzer."""

import fuzz
import pytest


@pytest.mark.usefixtures("threads_restored")
@pytest.mark.parametrize("seed", range(6))
def test_no_mismatch(seed):
    fuzz.run(seed, 300)
