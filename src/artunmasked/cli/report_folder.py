"""Write an evaluation to the folder that `--out` names."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from artunmasked.cli import terminal
from artunmasked.cli.errors import UsageError
from artunmasked.cli.report_table import report_lines
from artunmasked.evaluation.labels import Label, outcomes
from artunmasked.evaluation.plots import PLOTS, plots
from artunmasked.evaluation.report import Report
from artunmasked_client import Result


class ReportFolder:
    """A folder in which an earlier evaluation is replaced once the new one is whole, and nothing else is."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._json, self._text, self._results = (
            folder / name for name in ("report.json", "report.txt", "results.jsonl")
        )
        self._changes = folder / "changes.jsonl"
        self._unfinished = folder / "results.jsonl.unfinished"
        self._plots = {name: folder / f"{name}.png" for name in PLOTS}
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"{folder} is a file: --out takes a folder")
        ours = self._json, self._text, self._results, self._changes, *self._plots.values()
        taken = next(filter(os.path.lexists, ours), None)
        if taken and not self._holds_a_report():
            raise UsageError(f"{taken} is not from an evaluation, and would be overwritten: choose another --out")

    def recording(self, pairs: Iterable[tuple[Label, Result]]) -> Iterator[tuple[Label, Result]]:
        """Pass the pairs on, each once it is written."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._unfinished.open("w", encoding="ascii", buffering=1) as file:
            for label, result in pairs:
                line = {"label": label, "outcomes": outcomes(label, result), "result": result}
                file.write(terminal.json_line(line) + "\n")
                yield label, result

    def finish(self, report: Report, changes: Iterable[object] | None = None) -> None:
        self._changes.unlink(missing_ok=True)
        if changes is not None:
            self._changes.write_text("".join(terminal.json_line(each) + "\n" for each in changes), "ascii")
        self._json.write_text(terminal.json_line(report) + "\n", "ascii")
        self._unfinished.replace(self._results)
        self._text.write_text("".join(f"{line}\n" for line in report_lines(report)), "utf-8")
        for path in self._plots.values():
            path.unlink(missing_ok=True)  # the last evaluation may have had more to draw
        for name, figure in plots(report):
            figure.savefig(self._plots[name], dpi=120)

    def _holds_a_report(self) -> bool:
        try:
            msgspec.json.decode(self._json.read_bytes(), type=Report)
        except (FileNotFoundError, msgspec.DecodeError):
            return False
        return True
