from dataclasses import dataclass

import pytest

from artunmasked.cli import main


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, from a scratch folder. Unless told otherwise it has no models."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ARTUNMASKED_BUNDLE", str(tmp_path / "no-bundle"))

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        return Run(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def files(tmp_path):
    """Make files that hold their own names."""

    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(ascii(name))

    return make
