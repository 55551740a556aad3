"""A project of some size with its warehouse, and what a command costs there."""

import csv
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from bench.services import SlowBigQuery, SlowGms
from bench.tables import columns
from catalog_sync.warehouses.embedded.start import throwaway_account
from project import CHECKOUT, KEEP, Project, urn
from standins.bigquery import table_name
from standins.gms import TOKEN, without

TOOL = (sys.executable, "-m", "catalog_sync")
PEER = (sys.executable, str(Path(__file__).with_name("peers.py")))
# A process starts with its parent's peak memory, so a small one stands between.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""
_OWNER, _TAG = "urn:li:corpGroup:analytics", "urn:li:tag:certified"


@dataclass
class Cost:
    seconds: float
    megabytes: int
    requests: int  # to the catalog
    writes: int  # aspects
    calls: int  # to BigQuery
    jobs: int


class World:
    def __init__(self, folder, tables):
        self.tables, self.folder = tables, folder
        self.project, self.bigquery = Project(folder / "repository"), SlowBigQuery()
        (folder / "account.json").write_text(json.dumps(throwaway_account(self.bigquery.url)))
        self.project.config(directories=["."])
        self.paths = [self.save(table) for table in tables]
        self.project.commit()

    def save(self, table):
        """Puts it in the warehouse and in the project."""
        name = _name(table)
        fields = table["fields"] if table.get("has_comments") else without("description", table["fields"])
        self.bigquery.tables[table_name(name)] = {"type": "TABLE", "schema": {"fields": fields}}
        selected = ",\n  ".join(f"`{field['name']}`" for field in fields)
        return self.project.model(
            name,
            table["description"] or KEEP,
            {column: field.get("description") or KEEP for column, field in columns(table["fields"])},
            sql=f"SELECT\n  {selected}\nFROM raw.{table['table']}\nWHERE day = '{{{{ ds }}}}'\n",
            at=f"{table['dataset']}/{table['table']}",
            owners=["analytics"],
            tags=["certified"],
        )

    def catalog(self, like=None):
        gms = SlowGms(like)
        gms.put(_OWNER, "corpGroupInfo", {"admins": [], "members": [], "groups": []})
        gms.put(_TAG, "tagProperties", {"name": "certified"})
        return gms

    def cost(self, gms, *command):
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "DATAHUB_GMS_URL": gms.url,
            "DATAHUB_GMS_TOKEN": TOKEN,
            "DATAHUB_TELEMETRY_ENABLED": "false",
            "BIGQUERY_EMULATOR_HOST": self.bigquery.url,
            "GOOGLE_APPLICATION_CREDENTIALS": str(self.folder / "account.json"),
            "NO_GCE_CHECK": "true",
        }
        if command[:2] == PEER:
            environment |= {"PYTHONPATH": str(CHECKOUT / "tests/offline"), "OUTSIDE_ATTEMPTS": os.devnull}
        gms.answered = 0
        for log in (gms.written, self.bigquery.calls, self.bigquery.jobs):
            log.clear()
        metered = [sys.executable, "-S", "-c", _METER, *command]
        done = subprocess.run(metered, cwd=self.project.root, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-4000:]}")
        seconds, peak = map(float, done.stdout.split())
        megabytes = round(peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
        counts = gms.answered, len(gms.written), len(self.bigquery.calls), len(self.bigquery.jobs)
        return Cost(seconds, megabytes, *counts)

    def verify(self, gms):
        """A quick run that published nothing would prove nothing."""
        for table in self.tables:
            at = urn(_name(table))
            fields, entries = gms.fields(at), gms.entries(at)
            pairs = [(table["description"], gms.description(at))] + [
                (field.get("description") or "", entries.get(fields[name.lower()]["fieldPath"], {}).get("description"))
                for name, field in columns(table["fields"])
            ]
            is_labelled = _TAG in str(gms.get(at, "globalTags")) and _OWNER in str(gms.get(at, "ownership"))
            if not is_labelled or any(wanted.strip() not in ("", stored) for wanted, stored in pairs):
                sys.exit(f"The catalog does not show all that the sidecar of {_name(table)} says.")

    def as_csv(self):
        with (file := self.folder / "catalog.csv").open("w", newline="", encoding="utf-8") as rows:
            header = "resource subresource glossary_terms tags owners ownership_type description domain"
            writer = csv.DictWriter(rows, header.split())
            writer.writeheader()
            for table in self.tables:
                row = {"resource": urn(_name(table)), "description": table["description"]}
                writer.writerow(row | {"tags": _TAG, "owners": _OWNER, "ownership_type": "TECHNICAL_OWNER"})
                writer.writerows(
                    row | {"subresource": column, "description": field["description"]}
                    for column, field in columns(table["fields"])
                    if field.get("description")
                )
        return str(file)

    def as_datasets(self):
        datasets = [
            {"urn": urn(_name(table)), "description": table["description"], "owners": [_OWNER], "tags": [_TAG]}
            | {"schema": {"fields": [_dataset_field(*column) for column in columns(table["fields"])]}}
            for table in self.tables
        ]
        (file := self.folder / "datasets.yaml").write_text(yaml.dump(datasets, Dumper=yaml.CSafeDumper))
        return str(file)


def _name(table):
    return f"{table['dataset']}.{table['table']}"


def _dataset_field(name, field):
    """With no type, `dataset upsert` would send no column at all."""
    return {"id": name, "type": "string", "description": field.get("description")}
