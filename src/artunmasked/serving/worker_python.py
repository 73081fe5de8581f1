"""Give Triton's workers the packages that this process has.

A worker embeds Python in isolated mode. It follows the first `python3` on PATH, and ignores PYTHONPATH and the
user's own packages. So each server gets an empty virtual environment that points at ours.
"""

import os
import site
import sys
import venv
from pathlib import Path


def mirror_this_python(folder: Path) -> Path:
    """Make the environment, and return the folder to put first on PATH."""
    venv.create(folder, symlinks=True)
    sites = {*site.getsitepackages(), site.getusersitepackages()}  # their .pth files hold editable installs
    lines = []
    for entry in filter(None, sys.path):
        add = "site.addsitedir" if entry in sites else "sys.path.append"
        lines.append(f"import os, site, sys; {add}(os.fsdecode({os.fsencode(entry)!r}))\n")
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "artunmasked.pth").write_text("".join(lines), encoding="ascii")
    return folder / "bin"
