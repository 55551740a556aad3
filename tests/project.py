"""A real Git repository to run the command in."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import dedent

import yaml
from click.testing import CliRunner

from catalog_sync.cli import main

CHECKOUT = Path(__file__).parents[1]
TEMPLATE = "templates/bigquery-recipe.template.yml"
KEEP = object()
RECORD_ASPECT = "editableSchemaMetadata"  # where DataHub keeps a table's record
RECORD_PROPERTY = "catalogSyncRecord"  # where OpenMetadata does


def urn(name, env="PROD"):
    name = name if name.count(".") > 1 else f"my-project.{name}"
    return f"urn:li:dataset:(urn:li:dataPlatform:bigquery,{name},{env})"


def tags(*names):
    return {"tags": [{"tag": f"urn:li:tag:{name}"} for name in names]}


def domains(gms, table):
    """The last letter of each stored domain."""
    return "".join(domain[-1] for domain in (gms.get(table, "domains") or {"domains": []})["domains"])


def terms(*names):
    stamp = {"time": 1, "actor": "urn:li:corpuser:steward"}
    return {"terms": [{"urn": f"urn:li:glossaryTerm:{name}"} for name in names], "auditStamp": stamp}


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def rules(self):
        return [problem["rule"] for problem in self.json["problems"]]

    @property
    def outcomes(self):
        return {Path(table["yml_path"]).stem: table["outcome"] for table in self.json["tables"]}

    def problem(self, rule):
        (problem,) = [problem for problem in self.json["problems"] if problem["rule"] == rule]
        return problem

    def changes(self, kind=None):
        return [c for table in self.json["tables"] for c in table["changes"] if kind in (None, c["kind"])]


class Project:
    owner_kind = "group"  # what the contract tests' owners are

    def __init__(self, root):
        self.root = root
        self.settings = {}  # those that every datasets.yml of this project has
        for folder in (".git/objects/info", ".git/objects/pack", ".git/refs/heads", ".git/refs/tags"):
            (root / folder).mkdir(parents=True)
        for path, content in _files_of_a_new_repository().items():
            self.write(path, content)
        self.write("datasets.yml", "- dw1\n")
        self.write(TEMPLATE, (CHECKOUT / TEMPLATE).read_text())
        (root / "dags/sql/dw1").mkdir(parents=True)

    def git(self, *arguments):
        return subprocess.run(
            ["git", *arguments], cwd=self.root, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self, message="Change"):
        self.git("add", "--all")
        summary = self.git("-c", "core.abbrev=40", "commit", "--allow-empty", "--message", message)
        return re.search(r"([0-9a-f]{40})\]", summary)[1]

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return path

    def model(self, name, description=KEEP, columns=None, sql="SELECT 1", at=None, **more):
        """Writes `dags/sql/dw1/TABLE.sql` and its sidecar, and returns the sidecar's path."""
        *project, dataset, table = name.rsplit(".", 2)
        block = {"dataset_id": dataset, "name": table, **_described(description), **more}
        sidecar = {"version": 1, "table": {"project_id": project[0], **block} if project else block}
        if columns:
            sidecar["columns"] = [
                {"name": column, **(text if isinstance(text, dict) else _described(text))}
                for column, text in columns.items()
            ]
        stem = f"dags/sql/{at or f'dw1/{table}'}"
        if sql:
            self.write(f"{stem}.sql", sql)
        return self.write(f"{stem}.yml", _dump(sidecar, sort_keys=False).encode())

    def config(self, **settings):
        self.write("datasets.yml", _dump({"directories": ["dw1"], **self.settings, **settings}))

    def template(self, sink=None, **config):
        recipe = _load((CHECKOUT / TEMPLATE).read_text())
        recipe["source"]["config"] |= config
        recipe["sink"]["config"] |= sink or {}
        self.write(TEMPLATE, _dump(recipe))

    def text(self, *arguments):
        result = CliRunner().invoke(main, list(map(os.fspath, arguments)), catch_exceptions=False)
        assert "Traceback" not in result.stderr or "--verbose" in arguments, result.stderr
        return Result(result.exit_code, result.stdout, result.stderr)

    def cli(self, *arguments, expect=0):
        result = self.text(*arguments, "--format", "json")
        assert result.code == expect, result.stdout + result.stderr
        return result

    def saved(self, name):
        text = (self.root / ".catalog-sync" / name).read_text()
        return json.loads(text) if name.endswith(".json") else _load(text)

    def journal(self):
        files = sorted(self.root.glob(".catalog-sync/runs/*.jsonl"), key=lambda file: file.stat().st_mtime_ns)
        return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def last_journal(project):
    return project.root / f".catalog-sync/runs/{project.saved('report.json')['run_id']}.jsonl"


def everything_saved(project):
    return "".join(file.read_text() for file in project.root.glob(".catalog-sync/**/*") if file.is_file())


@cache
def _files_of_a_new_repository():
    """Run `git init` once, which is faster than running it for each project."""
    with TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "--quiet", "--initial-branch=main", folder], check=True)
        files = [path for path in Path(folder).rglob("*") if path.is_file()]
        return {file.relative_to(folder): file.read_bytes() for file in files}


def _load(text):
    return yaml.load(text, Loader=yaml.CSafeLoader)


def _dump(value, **options):
    return yaml.dump(value, Dumper=yaml.CSafeDumper, **options)


def _described(text):
    return {} if text is KEEP else {"description": text}
