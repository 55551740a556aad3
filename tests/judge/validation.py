"""Runs `validate --base` on mutations, in Git repositories where each input is a model."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from judge.schemas import model_sql
from project import Project

BROKEN, UNCHECKED, SILENT = "broken", "unchecked", "silent"
_UNRELATED_RULES = ("stale-sidecar", "sensitive-upstream", "column-in-sql")  # they take most of a run's time


def verdicts(mutations):
    """Yield each mutation with what the command says of its reader."""
    for batch in _independent_batches(mutations):
        report = validate(batch)
        broken = {dependent["path"] for breakage in report["breaking"] for dependent in breakage["dependents"]}
        doubts = [problem for problem in report["problems"] if problem["rule"] == "breaking-unchecked"]
        unchecked = " ".join(line for problem in doubts for line in (problem["message"], *problem["details"]))
        for number, mutation in enumerate(batch):
            if f"dags/sql/dw1/{_reader(number)}.sql" in broken:
                yield mutation, BROKEN
            else:
                yield mutation, UNCHECKED if _reader(number) in unchecked else SILENT


def _independent_batches(mutations):
    """Group mutations so that each changed table has one reader in its group."""
    batches = []
    for mutation in mutations:
        for batch in batches:
            if not any(
                other.table in mutation.model.schemas or mutation.table in other.model.schemas for other in batch
            ):
                batch.append(mutation)
                break
        else:
            batches.append([mutation])
    return batches


def _reader(number):
    return f"reader_{number:04}"


def validate(batch):
    schemas = {name: schema for mutation in batch for name, schema in mutation.model.schemas.items()}
    places = {name: f"dw1/input_{number:04}" for number, name in enumerate(schemas)}
    projects = {name.partition(".")[0] for name in schemas} | {mutation.model.project for mutation in batch}
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        for variable in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
            patch.setenv(f"GIT_{variable}", "judge@example.com")
        project = Project(Path(folder).resolve())
        patch.chdir(project.root)
        project.template(project_ids=sorted(projects))
        project.config(rules={"breaking-change": "warn", **dict.fromkeys(_UNRELATED_RULES, "off")})
        for name, schema in schemas.items():
            project.model(name, sql=model_sql(schema), at=places[name])
        for number, mutation in enumerate(batch):
            project.model(f"{mutation.model.project}.judge.{_reader(number)}", sql=mutation.model.sql.encode())
        project.commit()
        for mutation in batch:
            project.write(f"dags/sql/{places[mutation.table]}.sql", model_sql(mutation.schema))
        return project.cli("validate", "--base", "HEAD").json
