"""A project of some size with its warehouse, and what a command costs there."""

import csv
import json
import os
import shutil
import time
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from tempfile import TemporaryDirectory

import yaml
from pytest import MonkeyPatch

from bench.history import FIRST_COMMIT
from bench.results import Failure, measure
from bench.services import SlowBigQuery, SlowGms
from bench.tables import columns, sql
from catalog_sync.warehouses.embedded.start import throwaway_account
from project import KEEP, Project, urn
from standins.bigquery import table_name
from standins.gms import TOKEN, without

_OWNER, _TAG = "urn:li:corpGroup:analytics", "urn:li:tag:certified"


class World:
    def __init__(self, folder, project, tables):
        self.folder, self.project, self.tables, self.bigquery = folder, project, list(tables), SlowBigQuery()
        self.paths = []
        self.synced = None  # a catalog after the first sync, for parts to copy
        (folder / "account.json").write_text(json.dumps(throwaway_account(self.bigquery.url)))

    @classmethod
    def build(cls, folder, tables, **settings):
        world = cls(folder, Project(folder / "repository"), tables)
        world.project.config(directories=["."], **settings)
        world.paths = [world._save(table) for table in tables]
        with MonkeyPatch.context() as patch:
            patch.setenv("GIT_COMMITTER_DATE", f"{FIRST_COMMIT} +0000")
            world.project.commit()
        world.project.git("repack", "-adq", "--window=0")  # as in a clone
        return world

    def copy(self, folder):
        project = copy(self.project)
        project.root = folder / "repository"
        self.project.git("clone", ".", project.root)
        other = World(folder, project, self.tables)
        other.paths = self.paths
        other.bigquery.tables.update(self.bigquery.tables)
        return other

    def change(self, index, **values):
        """Change a table in the warehouse and in the project, and return its sidecar's path."""
        self.tables[index] = self.tables[index] | values
        return self._save(self.tables[index])

    def edit_in_catalog(self, gms, index, description):
        """Edit a description as the UI does. From then on, `verify` expects the edit."""
        self.tables[index] = self.tables[index] | {"description": description}
        key = urn_of(self.tables[index]), "editableDatasetProperties"
        stamp = {"time": int(time.time() * 1000), "actor": "urn:li:corpuser:steward"}
        gms.put(*key, (gms.get(*key) or {"created": stamp}) | {"description": description, "lastModified": stamp})

    def _save(self, table):
        name = _name(table)
        fields = table["fields"] if table.get("has_comments") else without("description", table["fields"])
        view = (
            {"type": "VIEW", "view": {"query": f"SELECT * FROM raw.{table['table']}"}} if table.get("is_view") else {}
        )
        self.bigquery.tables[table_name(name)] = {"type": "TABLE", "schema": {"fields": fields}} | view
        return self.project.model(
            name,
            table["description"] or KEEP,
            {column: field.get("description") or KEEP for column, field in columns(table["fields"])},
            sql=sql(table),
            at=f"{table['dataset']}/{table['table']}",
            owners=["analytics"],
            tags=["certified"],
        )

    def catalog(self, like=None):
        gms = SlowGms(like)
        gms.put(_OWNER, "corpGroupInfo", {"admins": [], "members": [], "groups": []})
        gms.put(_TAG, "tagProperties", {"name": "certified"})
        return gms

    @contextmanager
    def without_latency(self, gms):
        gms.is_slow = self.bigquery.is_slow = False
        try:
            yield
        finally:
            gms.is_slow = self.bigquery.is_slow = True

    def cost(self, gms, program, *arguments, job=None):
        """Run the program with nothing left from an earlier run, as on a new runner. `job` is a runner's clone."""
        root = (job or self.project).root
        shutil.rmtree(root / ".catalog-sync", ignore_errors=True)
        environment = {name: value for name, value in os.environ.items() if job and name.startswith("GITHUB_")} | {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(program.imports or ""),
            "OUTSIDE_ATTEMPTS": os.devnull,
            "DATAHUB_GMS_URL": gms.url,
            "DATAHUB_GMS_TOKEN": TOKEN,
            "DATAHUB_TELEMETRY_ENABLED": "false",
            "BIGQUERY_EMULATOR_HOST": self.bigquery.url,
            "GOOGLE_APPLICATION_CREDENTIALS": str(self.folder / "account.json"),
            "NO_GCE_CHECK": "true",
        }
        gms.answered = 0
        for log in (gms.written, gms.stored_at, self.bigquery.calls, self.bigquery.jobs):
            log.clear()
        with TemporaryDirectory() as home:
            cost = measure([*program.command, *arguments], root, environment | {"HOME": home})
        calls, jobs = len(self.bigquery.calls), tuple(self.bigquery.jobs)
        return replace(cost, requests=gms.answered, writes=len(gms.written), calls=calls, jobs=jobs)

    def outcomes(self):
        report = json.loads((self.project.root / ".catalog-sync/report.json").read_bytes())
        return [table["outcome"] for table in report["tables"]]

    def verify(self, gms):
        """A quick run that published nothing would prove nothing."""
        for table in self.tables:
            if not _is_published(gms, table):
                raise Failure(f"The catalog does not show all that it should for {_name(table)}.")

    def as_csv(self):
        with (file := self.folder / "catalog.csv").open("w", newline="", encoding="utf-8") as rows:
            header = "resource subresource glossary_terms tags owners ownership_type description domain"
            writer = csv.DictWriter(rows, header.split())
            writer.writeheader()
            for table in self.tables:
                row = {"resource": urn_of(table), "description": table["description"]}
                writer.writerow(row | {"tags": _TAG, "owners": _OWNER, "ownership_type": "TECHNICAL_OWNER"})
                writer.writerows(
                    row | {"subresource": column, "description": field["description"]}
                    for column, field in columns(table["fields"])
                    if field.get("description")
                )
        return str(file)

    def as_datasets(self):
        datasets = [
            {"urn": urn_of(table), "description": table["description"], "owners": [_OWNER], "tags": [_TAG]}
            | {"schema": {"fields": [_dataset_field(*column) for column in columns(table["fields"])]}}
            for table in self.tables
        ]
        (file := self.folder / "datasets.yaml").write_text(yaml.dump(datasets, Dumper=yaml.CSafeDumper))
        return str(file)


def urn_of(table):
    return urn(_name(table))


def _is_published(gms, table):
    at = urn_of(table)
    if (at, "schemaMetadata") not in gms.aspects:
        return False
    entries = gms.entries(at)
    texts = {name: entries.get(field["fieldPath"], {}).get("description") for name, field in gms.fields(at).items()}
    pairs = [(field.get("description") or "", texts.get(name.lower())) for name, field in columns(table["fields"])]
    pairs.append((table["description"], gms.description(at)))
    if any(wanted.strip() not in ("", stored) for wanted, stored in pairs):
        return False
    if source := table.get("source"):
        lineage = gms.aspects.get((at, "upstreamLineage"), {})
        if not all(urn(source) in str(lineage.get(edges)) for edges in ("upstreams", "fineGrainedLineages")):
            return False
    return _TAG in str(gms.get(at, "globalTags")) and _OWNER in str(gms.get(at, "ownership"))


def _name(table):
    return f"{table['dataset']}.{table['table']}"


def _dataset_field(name, field):
    """With no type, `dataset upsert` would send no column at all."""
    return {"id": name, "type": "string", "description": field.get("description")}
