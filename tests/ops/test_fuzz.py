"""A short run of the differential fuzzer."""

import fuzz
import pytest
from support import slow_but_for


@pytest.mark.usefixtures("threads_restored")
@pytest.mark.parametrize("seed", [0, *slow_but_for(1, 2, 3, 4, 5)])
def test_no_mismatch(seed):
    fuzz.run(seed, 300)
