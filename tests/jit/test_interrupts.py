"""An exception from a signal handler reaches a jitted function's own handlers, with its variables intact.

Each test has a process of its own, so that a stray signal cannot end the test run.
"""

import textwrap

import pytest
from support import on_posix, run_python

pytestmark = on_posix

START = """
import signal

def interrupt(*_):
    raise Error

def soon(seconds):
    signal.setitimer(signal.ITIMER_REAL, seconds)

signal.signal(signal.SIGALRM, interrupt)
"""
each_error = pytest.mark.parametrize("error", ["KeyboardInterrupt", "TimeoutError"])


def printed_by(source, error):
    return run_python(f"Error = {error}\n{START}{textwrap.dedent(source)}").stdout.split()


@each_error
def test_a_handler_finds_variables_as_recent_as_the_writes(error):
    gaps = printed_by(
        """
        def counted(count, rounds):
            w, n = np.zeros(len(count)), 0
            try:
                for n in range(rounds):
                    w = w + 1
                    count += 1
            except Error:
                return w, n
            return w, n

        def uncounted(count, rounds):
            w, n = np.zeros(len(count)), 0
            try:
                while n < rounds:
                    w = w + 1
                    count += 1
                    n += 1
            finally:
                return w, n

        for function in tk.jit(counted), tk.jit(uncounted):
            for _ in range(3):
                function(np.zeros(50_000), 100)
            for _ in range(4):
                count = np.zeros(50_000)
                soon(0.15)
                w, n = function(count, 10**9)
                print(np.ptp([w.min(), w.max(), count.min(), count.max(), n]))
        """,
        error,
    )
    assert len(gaps) == 8
    assert max(map(float, gaps)) <= 1


@each_error
def test_a_handler_finds_whole_arrays(error):
    found = printed_by(
        """
        @tk.jit
        def train(w, rounds):
            held = [w]
            try:
                while rounds := rounds - 1:
                    w = w + 1
                    held[0] = w[1:]
            except Error:
                return w, held[0], w + 1

        start = np.zeros(1_000_000)
        for _ in range(3):
            train(start, 30)
        for _ in range(20):
            soon(0.05)
            print(*(type(each) is np.ndarray and np.ptp(each) == 0 for each in train(start, 10**9)))
        """,
        error,
    )
    assert found == ["True"] * 60


@pytest.mark.parametrize("error", ["TimeoutError", "IndexError"])
def test_a_replay_does_not_swallow_a_handlers_error(error):
    """An IndexError is also what the replay's own check of the indices raises."""
    caught = printed_by(
        """
        x, places = np.ones(50_000), np.arange(50_000)
        for function in lambda: (x + 1)[places], lambda: x + 1 if (x > 0).all() else x:
            jitted = tk.jit(function)
            for _ in range(3):
                jitted()
            for _ in range(40):
                try:
                    soon(0.003)
                    while signal.getitimer(signal.ITIMER_REAL)[0]:
                        jitted()
                    jitted()
                except Error:
                    print("caught")
        """,
        error,
    )
    assert len(caught) == 80
