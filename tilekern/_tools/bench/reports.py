"""Measured rows as a table, as JSON and as a plot."""

import importlib
import json
import math
from collections.abc import Sequence
from pathlib import Path

from .measuring import Row

_NAMES = {"numpy": "NumPy", "torch": "PyTorch", "jax": "JAX"}
_NAMES |= {
    "bottleneck": "bottlen.",
    "numbagg": "numbagg",
    "fast_histogram": "fasthist",
    "cv2": "OpenCV",
}
_MARKERS = {"numpy": "o", "torch": "s", "jax": "^"}
_MARKERS |= {"bottleneck": "v", "numbagg": "D", "fast_histogram": "P", "cv2": "X"}
_START = "{:10}{:15}{:14} {:22} {:>7}{:>10}{:>7}{:>9}"


def heading(peers: Sequence[str]) -> str:
    start = _START.format("group", "op", "dtype", "operands", "threads", "us", "GB/s", "of copy")
    return start + "".join(f"{_NAMES[peer]:>9}" for peer in peers) + "  results"


def line(row: Row, peers: Sequence[str]) -> str:
    seconds = row.seconds["tilekern"]
    share = f"{row.copy_seconds / seconds:.0%}" if row.copy_seconds else "-"
    speed = f"{seconds * 1e6:.2f}", f"{row.size / seconds / 1e9:.1f}", share
    ratios = (f"{ratio:.2f}x" if (ratio := row.ratio(peer)) else "-" for peer in peers)
    verdict = "agree" if row.agrees else "DIFFER"
    start = _START.format(*row.case, row.threads, *speed)
    return f"{start}{''.join(f'{each:>9}' for each in ratios)}  {verdict}"


def scaling(rows: Sequence[Row]) -> list[str]:
    """Return a table of how many times faster each case is than on the fewest threads."""
    counts = sorted({row.threads for row in rows})
    seconds = {(row.case, row.threads): row.seconds["tilekern"] for row in rows}
    lines = [f"{'speed-up, by threads':63}" + "".join(f"{each:>8}" for each in counts)]
    for case in dict.fromkeys(row.case for row in rows):
        own = [seconds.get((case, each), math.nan) for each in counts]
        lines.append(f"{case.label:63}" + "".join(f"{own[0] / each:7.2f}x" for each in own))
    return lines


def write_json(rows: Sequence[Row], setting: dict[str, str], path: Path) -> None:
    records = [
        row.case._asdict() | dict(zip(row._fields[1:], row[1:], strict=True)) for row in rows
    ]
    path.write_text(json.dumps({"setting": setting, "rows": records}, indent=1) + "\n")


def write_plot(rows: Sequence[Row], peers: Sequence[str], title: str, path: Path) -> None:
    figure = importlib.import_module("matplotlib.figure").Figure(
        (8.5, 1.5 + 0.22 * len(rows)), layout="constrained"
    )
    axes = figure.subplots()
    for peer in peers:
        ratios = [row.ratio(peer) or float("nan") for row in rows]
        axes.plot(ratios, range(len(rows)), _MARKERS[peer], label=_NAMES[peer], alpha=0.85)
    axes.set_xscale("log")
    least, most = min(0.5, axes.get_xlim()[0]), max(2, axes.get_xlim()[1])
    axes.axvspan(least, 1, color="0.9")
    ticks = [
        each
        for each in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500)
        if least <= each <= most
    ]
    axes.set_xticks(ticks, [f"{each:g}x" for each in ticks])
    axes.minorticks_off()
    several = len({row.threads for row in rows}) > 1
    labels = [row.case.label + f", {row.threads} threads" * several for row in rows]
    axes.set_yticks(range(len(rows)), labels, fontsize=8)
    axes.set(xlim=(least, most), ylim=(len(rows) - 0.5, -0.5), title=title, axisbelow=True)
    axes.set_xlabel("times faster than the peer (grey: slower)")
    axes.grid(color="0.85", linewidth=0.5)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)
