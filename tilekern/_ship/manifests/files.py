"""A manifest's file: reading its text, and replacing it without losing anything else."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from . import toml_format

_MOST_BYTES = 16 * 10**6


def text_of(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise ValueError("the file is over 16 MB, which is too large for a manifest")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise ValueError(f"the file is not Unicode text ({error}); save it as UTF-8") from None


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def check_replaceable(path: Path) -> None:
    """Raise unless a manifest may be written there. A device or a pipe holds nothing to lose."""
    places = [path] if path.exists() else []
    places += [] if _is_stream(path) else [Path(os.path.realpath(path)).parent]
    if path.is_dir() or not all(os.access(each, os.W_OK) for each in places):
        raise OSError(f"record: {path} cannot be written")
    if path.name == "pyproject.toml" or (has_content(path) and not _is_manifest(path)):
        raise FileExistsError(
            f"record: {path} would be overwritten; name a file for the manifest alone"
        )


def replace(path: Path, text: str) -> None:
    """Write all of the text or none. A link is followed, and the file keeps its permissions."""
    check_replaceable(path)
    if _is_stream(path):
        path.write_text(text, "utf-8")
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
        draft = Path(drafts, path.name)
        draft.write_text(text, "utf-8")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _is_manifest(path: Path) -> bool:
    try:
        return toml_format.is_manifest_alone(text_of(path))
    except ValueError:
        return False
