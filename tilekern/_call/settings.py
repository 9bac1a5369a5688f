"""The public thread count."""

from typing import SupportsIndex

from .._runtime import threads


def get_num_threads() -> int:
    """The most threads that a call uses, the caller's included.

    At first it is TILEKERN_NUM_THREADS, else OMP_NUM_THREADS, else the cores this process may use.
    """
    return threads.get_count()


def set_num_threads(n: SupportsIndex) -> None:
    """Set the most threads that a call uses, for the whole process. Results do not depend on it."""
    threads.set_count(n)
