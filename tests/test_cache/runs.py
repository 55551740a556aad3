"""Runs a command with the cache and without it, and sees which tables the cache answered for."""

from pathlib import Path

from catalog_sync.pipeline.validate.sidecars import SidecarCheck
from project import Result


class Runs:
    def __init__(self, project, monkeypatch):
        self._project = project
        self._parsed = []
        self.left_out = set()  # the tables whose sidecars the last command with a cache did not parse
        read = SidecarCheck._read

        def note_and_read(check, sidecar, **options):
            self._parsed.append(sidecar.pick.model.path)
            read(check, sidecar, **options)

        monkeypatch.setattr(SidecarCheck, "_read", note_and_read)

    def agree(self, *arguments) -> Result:
        """Check that a command which writes nothing says and saves the same either way."""
        self._parsed.clear()
        result, with_cache = self._outcome(*arguments)
        parsed = set(self._parsed)
        _, without = self._outcome(*arguments, "--no-cache")
        self.left_out = {Path(path).stem for path in set(self._parsed) - parsed}
        assert with_cache == without
        return result

    def plan(self, *arguments) -> Result:
        return self.agree("plan", "--catch-up", *arguments)

    def settle(self, *tables):
        """Publish and fill the cache, and check that a catch-up then leaves out these tables."""
        self._project.commit()
        for _ in range(2):  # a table to which a run writes is remembered only by the next
            self._project.cli("run", "--catch-up")
        self.plan()
        assert self.left_out >= set(tables)

    def _outcome(self, *arguments):
        result = self._project.text(*arguments, "--format", "json")
        outcome = {"code": result.code, "printed": _without_id(result.json)}
        if arguments[0] != "status":
            folder = Path(".catalog-sync")
            files = [*folder.glob("recipe*.yml"), folder / "targets.json"]
            outcome |= {file.name: file.read_text() for file in files}
        return result, outcome


def _without_id(report):
    return {key: value for key, value in report.items() if key != "run_id"}


def changed(result):
    """Give the tables that a run changes."""
    return {Path(table["yml_path"]).stem for table in result.json["tables"] if table["changes"]}
