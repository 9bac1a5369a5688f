"""How many cores this process may keep busy."""

import contextlib
import math
import os
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """Those of its affinity, but no more than a container's CPU quota, rounded up."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_quotas(root)])


def _quotas(root: Path) -> list[int]:
    """Of its control group and those above, in both versions of Linux's interface.

    A container may see only the top of the path that it is told of.
    """
    try:
        lines = (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return []
    quotas = []
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        group = Path(path.lstrip("/"))
        for each in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / each
            with contextlib.suppress(OSError, ValueError):  # no quota reads "max", or -1
                words = " ".join((folder / name).read_text() for name in files).split()
                quota, period = map(int, words)
                quotas += [math.ceil(quota / period)] * (quota > 0)
    return quotas
