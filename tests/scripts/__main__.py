"""Runs one of the long checks, with the helpers on its path: `python tests/scripts NAME [ARGUMENT ...]`."""

import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
NAMES = sorted(path.stem for path in FOLDER.glob("[a-z]*.py"))

if len(sys.argv) < 2 or sys.argv[1] not in NAMES:
    sys.exit(f"name one of these: {' '.join(NAMES)}")
paths = os.environ.get("PYTHONPATH"), str(FOLDER.with_name("helpers"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
sys.exit(subprocess.call([sys.executable, str(FOLDER / f"{sys.argv[1]}.py"), *sys.argv[2:]]))
