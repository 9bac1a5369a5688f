"""How the linker is found."""

import platform
import sys

import pytest

from tilekern._ship import linking


@pytest.mark.skipif(sys.platform != "linux", reason="wheels are built only on Linux")
@pytest.mark.parametrize("variable", ["CC", "LD"])
def test_a_linker_at_a_relative_path(variable, tmp_path, monkeypatch):
    (tool := tmp_path / "tool").write_text("#!/bin/sh\necho linked > kernels.so\n")
    tool.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(variable, "./tool")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    linker = linking.find_linker("x86_64" if variable == "CC" else "aarch64")
    assert linking.link(linker, {"kernel": b""}) == b"linked\n"
