"""How many cores this process may keep busy. It avoids pathlib, which is slow to import."""

import contextlib
import math
import os

from .platform import cores_in_affinity


def usable_cores(root: str | os.PathLike[str] = "/") -> int:
    """Return the cores of the process's affinity, but no more than a container's CPU quota, rounded up."""
    return min([cores_in_affinity(), *_quotas(root)])


def _text_of(folder: str | os.PathLike[str], name: str) -> str:
    with open(os.path.join(folder, name), errors="surrogateescape") as file:
        return file.read()


def _quotas(root: str | os.PathLike[str]) -> list[int]:
    """Return the CPU quotas of the process's control group and its ancestors, in cgroups v1 and v2.

    A container may have only the top of that path mounted.
    """
    try:
        lines = _text_of(root, "proc/self/cgroup").splitlines()
    except OSError:
        return []
    quotas = []
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        group = [each for each in path.split("/") if each]
        for depth in range(len(group) + 1):
            folder = os.path.join(
                root, "sys/fs/cgroup", "cpu" if controllers else "", *group[:depth]
            )
            with contextlib.suppress(OSError, ValueError):  # no quota reads "max", or -1
                words = " ".join(_text_of(folder, name) for name in files).split()
                quota, period = map(int, words)
                quotas += [math.ceil(quota / period)] * (quota > 0)
    return quotas
