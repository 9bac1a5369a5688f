"""How many cores this process may keep busy."""

import contextlib
import math
from pathlib import Path

from .platform import cores_in_affinity


def usable_cores(root: Path = Path("/")) -> int:
    """Return the cores of the process's affinity, but no more than a container's CPU quota, rounded up."""
    return min([cores_in_affinity(), *_quotas(root)])


def _quotas(root: Path) -> list[int]:
    """Return the CPU quotas of the process's control group and its ancestors, in cgroups v1 and v2.

    A container may have only the top of that path mounted.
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
