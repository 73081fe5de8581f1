"""Programs that some tests need, and that CI must have."""

import os
import shutil
import sys
from pathlib import Path

import pytest


def find(program):
    folders = [Path(sys.prefix, "bin"), Path(sys.prefix, "tools/bin"), os.environ["PATH"]]
    if not (path := shutil.which(program, path=os.pathsep.join(map(str, folders)))):
        assert not os.environ.get("CI"), f"{program} is missing"
        pytest.skip(f"needs {program}")
    return path
