"""A copy of a project and its stand-ins, so that many tests can start from the result of one costly set-up."""

import os
import pickle
import shutil

# The attributes of each stand-in, by its fixture, that a command or a steward can change.
_STATE = {
    "gms": ("aspects", "versions", "history", "timeseries", "requests", "written"),
    "openmetadata": ("entities", "history", "edges", "_time", "requests", "written"),
    "bigquery": ("tables", "datasets", "calls", "jobs", "patches"),
}
STAND_INS = frozenset(_STATE)


class Snapshot:
    def __init__(self, folder, project, servers):
        """`servers` has the stand-ins by the names of their fixtures."""
        self._files = shutil.copytree(project.root, folder / "repository", symlinks=True)
        self._urls = {name: server.url for name, server in servers.items()}
        self._states = {}
        for name, server in servers.items():
            self._states[name] = pickle.dumps({key: getattr(server, key) for key in _STATE[name]})

    def restore(self, project, servers):
        for path in project.root.iterdir():  # the root itself stays, since it is the working directory
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        shutil.copytree(self._files, project.root, symlinks=True, dirs_exist_ok=True)
        project.git("update-index", "-q", "--refresh")
        for name, server in servers.items():
            vars(server).update(pickle.loads(self._states[name]))
            move_journals(project, self._urls[name], server.url)


def move_journals(project, old_url, new_url):
    """Make the journals name the catalog at its new address."""
    for journal in project.root.glob(".catalog-sync/runs/*.jsonl"):
        times = journal.stat()
        journal.write_text(journal.read_text().replace(old_url, new_url))
        os.utime(journal, ns=(times.st_atime_ns, times.st_mtime_ns))  # tests put journals in order by age
