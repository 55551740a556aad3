"""Replays real commits through `validate --base`, and compares its doubts with the model-labelled ones.

Usage: make replay ARGS="CLONE..." with a whole clone of each repository that `commits.json` names.
"""

import json
import re
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName
from catalog_sync.sql.analysis import read_script
from project import Project

TABLE = "(table)"


def file_at(clones, commit, path):
    for clone in clones:
        shown = subprocess.run(["git", "-C", clone, "show", f"{commit}:{path}"], capture_output=True)
        if not shown.returncode:
            return shown.stdout
    sys.exit(f"No clone has the commit {commit}.")


def home_of(sql):
    """Take the project and the dataset that a file names most often for its defaults."""
    names = Counter(re.findall(r"`?([a-z][\w-]*-\w+)`?\.`?(\w+)`?\.`?\w", sql.decode(errors="replace")))
    project, dataset = max(names, key=names.get, default=("my-project", "shop"))
    return TableName(project, dataset, "")


def read(sql, home):
    """Give the table that a file writes and the columns that it names."""
    with suppress(NotUnderstood):
        script = read_script([sql.decode(errors="replace")], "bigquery", home)
        for name, output in reversed(script.analyse().outputs.items()):
            return name, {column.lower() for column, _ in output.row.walk()}
    return None, set()


def doubts(old, new, labelled):
    """Describe the table and every column of both versions, make the change, and return those and the doubts."""
    home = home_of(old + new)
    (old_name, before), (name, after) = read(old, home), read(new, home)
    columns = sorted(before & after | labelled - {TABLE})
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        for variable in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
            patch.setenv(f"GIT_{variable}", "replay@example.com")
        project = Project(Path(folder).resolve())
        patch.chdir(project.root)
        name = name or old_name or replace(home, table="model")
        project.template(project_ids=[name.project])
        project.config(sql={"default_dataset": home.dataset}, rules={"column-in-sql": "off"})
        project.model(f"{name.dataset}.{name.table}", "Text.", dict.fromkeys(columns, "Text."), old, at="dw1/model")
        project.commit()
        project.write("dags/sql/dw1/model.sql", new)
        problems = project.cli("validate", "--base", "HEAD").json["problems"]
    found = [problem["doubt"] for problem in problems if problem["rule"] == "stale-sidecar"]
    return columns, None if None in found else {doubt["column"] or TABLE for doubt in found}


def covers(name, others):
    """Tell whether a struct or one of its fields stands for the column."""
    return any(f"{name}.".startswith(f"{other}.") or other.startswith(f"{name}.") for other in others)


def main(clones):
    tally = Counter()
    for commit in json.loads(Path(__file__).with_name("commits.json").read_text()):
        for file in commit["files"]:
            old, new = (file_at(clones, commit["commit"] + suffix, file["path"]) for suffix in ("~", ""))
            changed, same = set(file["changed"]), set(file["same_meaning"])
            columns, found = doubts(old, new, (changed | same) - {"*"})
            place = f"{commit['commit'][:8]} {file['path']}"
            tally["files"] += 1
            if found is None:
                tally["files that are not understood, and are reported whole"] += 1
                print(f"{place}: not understood")
                continue
            if "*" in changed:
                changed = (changed - {"*"}) | (set(columns) - set(file.get("except", ())))
            missed = sorted(name for name in changed if not covers(name, found))
            needless = sorted(name for name in found if not covers(name, changed))
            tally.update({"changed formulas": len(changed), "missed": len(missed)})
            tally.update({"doubts": len(found), "doubts from a refactoring": len(needless)})
            if missed or needless:
                print(f"{place}: missed {missed}, needless {needless}")
    print(*(f"{number:5} {what}" for what, number in tally.items()), sep="\n")


main(sys.argv[1:])
