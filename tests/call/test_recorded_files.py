"""What `record` and `Recording.save` may do to the file that they are given."""

import contextlib
import os
import sys
import tomllib

import numpy as np
import pytest
from support import on_posix, run_command, run_python

import tilekern as tk

EARLIER = '# Mine.\n[ops]\nexp = ["float32"]\n'
ADDS = "import os, signal, sys, numpy as np, tilekern as tk\ntk.add(np.ones(3, 'f4'), 1)\n"


def ops_in(path):
    return [*tomllib.loads(path.read_text())["ops"]]


def recording_of_add(error=None):
    with contextlib.suppress(BaseException), tk.record() as used:
        tk.add(np.ones(3, "f4"), 1)
        if error:
            raise error
    return used


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "m.toml").write_text(EARLIER)
    return tmp_path / "m.toml"


def record(folder, source, *command, output="m.toml"):
    (folder / "app.py").write_text(source)
    return run_command("record", "-o", output, "--", *(command or ["app.py"]), cwd=folder)


@on_posix
@pytest.mark.parametrize(("ending", "status"), [("1 / 0", 1), ("signal.raise_signal(2)", 130)])
def test_a_failed_run_is_saved_beside_the_earlier_manifest(ending, status, earlier):
    done = record(earlier.parent, ADDS + ending)
    assert (done.returncode, earlier.read_text()) == (status, EARLIER)
    assert "m.partial.toml" in done.stderr
    assert ops_in(earlier.with_name("m.partial.toml")) == ["add"]


def test_a_run_without_calls_leaves_the_earlier_manifest(earlier):
    assert record(earlier.parent, "pass").returncode == 0
    with tk.record() as used:
        pass
    with pytest.warns(UserWarning, match="left as it was"):
        used.save(earlier)
    assert earlier.read_text() == EARLIER


def test_a_block_that_raised_replaces_no_manifest(earlier):
    with pytest.warns(UserWarning, match=r"m\.partial\.toml"):
        recording_of_add(KeyboardInterrupt).save(earlier)
    assert earlier.read_text() == EARLIER
    recording_of_add(SystemExit(0)).save(earlier)
    assert ops_in(earlier) == ["add"]


def test_the_command_refuses_another_file_before_the_run(tmp_path):
    done = record(tmp_path, source := "print('ran')", "-m", "app", output="app.py")
    assert (done.returncode, done.stdout, (tmp_path / "app.py").read_text()) == (2, "", source)


def test_the_command_keeps_a_file_that_the_script_wrote(tmp_path):
    done = record(tmp_path, ADDS + "open('m.toml', 'w').write('results')")
    assert (done.returncode, (tmp_path / "m.toml").read_text()) == (2, "results")


@pytest.mark.parametrize(
    "content",
    [
        b"\x93NUMPY\xff",
        b"# A note.\n",
        b"format = 2\n",
        b'format = "csv"\n[ops]\n',
        b"[ops]\nworkers = 4\n",
        b'[[groups]]\nname = "staff"\n',
        b'[tool.tilekern.ops]\nadd = ["float32"]\n',
        b"include_all_operators: true\n",
    ],
)
def test_save_overwrites_only_a_manifest(content, earlier):
    earlier.write_bytes(content)
    with pytest.raises(FileExistsError, match=r"m\.toml"):
        recording_of_add().save(earlier)
    assert earlier.read_bytes() == content


@pytest.mark.parametrize("content", ["", "format = 1\n[ops]\n", '[ops]\nmisspelt = "all"\n'])
def test_save_replaces_an_empty_file_or_a_faulty_manifest(content, earlier):
    earlier.write_text(content)
    recording_of_add().save(earlier)
    assert ops_in(earlier) == ["add"]


@on_posix
def test_links_permissions_and_devices_stay(earlier):
    link = earlier.with_name("link.toml")
    link.symlink_to(earlier), earlier.chmod(0o640)
    recording_of_add().save(link)
    assert (link.is_symlink(), earlier.stat().st_mode & 0o777) == (True, 0o640)
    assert ops_in(earlier) == ["add"]
    os.mkfifo(pipe := earlier.with_name("pipe"))
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        recording_of_add().save(pipe)
        assert reader.read() == earlier.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the size of files")
def test_a_write_that_fails_halfway_changes_nothing(earlier):
    source = """
        import resource
        with tk.record() as used:
            tk.add(np.ones(3, "f4"), 1)
        resource.setrlimit(resource.RLIMIT_FSIZE, (15, 15))
        used.save("m.toml")
    """
    done = run_python(source, check=False, cwd=earlier.parent, PYTHONDONTWRITEBYTECODE=1)
    assert "File too large" in done.stderr
    assert (earlier.read_text(), [*earlier.parent.iterdir()]) == (EARLIER, [earlier])
