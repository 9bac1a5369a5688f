"""From manifest files of any kind to one selection."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..._ir.ops import Op
from ..selection import Selection
from . import toml_format
from .files import text_of


def read_manifests(
    paths: Sequence[str | os.PathLike[str]], catalog: Mapping[str, Op]
) -> tuple[Selection, list[str]]:
    """Their union, and what in them has no counterpart. The catalog has each name and alias."""
    selection, skipped = Selection(), []
    for path in map(Path, paths):
        try:
            text = text_of(path)
            if path.suffix.lower() in (".yaml", ".yml"):
                from . import executorch

                skipped += executorch.read(text, catalog, selection)
            else:
                toml_format.read(text, catalog, selection)
        except OSError as error:
            raise ValueError(f"{path}: the manifest cannot be read: {error.strerror}") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    if not selection:
        raise ValueError(
            f"{', '.join(map(str, paths))}: the selection is empty; list an op with its dtypes, such as "
            f'add = ["float32"] under [ops]{"".join(f"; skipped {each}" for each in skipped[:5])}'
        )
    return selection, sorted(set(skipped))
