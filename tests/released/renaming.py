"""A project with two commits, which release 38c72b5 published to each catalog.

The first commit is samples/38c72b5/first. After its run, a steward edited `orders` and `clients`. The second commit
adds the files in second/. It renames `clients` and `orders.email`, drops a column that `recent` reads, adds a column
and a table that are not built yet, and removes a sidecar and a dataset. The samples name both commits, so their
files, author and dates must stay as they are.
"""

import json
import shutil

import yaml

from released.catalogs import restore_datahub, restore_openmetadata
from released.shop import SAMPLES

FOLDER = SAMPLES / "38c72b5"
ADDRESS = "CATALOG_URL"  # stands for the stand-in's address in the samples


def commit_first(project, bigquery, monkeypatch):
    bigquery.add("shop.orders", {"id": "INTEGER", "email": "STRING", "phone": "STRING", "note": "STRING"})
    bigquery.add("shop.recent", {"id": "INTEGER", "phone": "STRING", "note": "STRING"})
    bigquery.add("shop.clients", {"id": "INTEGER"})
    bigquery.add("archive.legacy", {"number": "INTEGER"})
    _commit(project, monkeypatch, "first", "2026-01-05")


def commit_second(project, bigquery, monkeypatch):
    bigquery.add("shop.orders", {"id": "INTEGER", "address": "STRING", "phone": "STRING"})
    bigquery.add("shop.customers", {"id": "INTEGER"})
    project.git("rm", "-r", "dags/sql/dw1/clients.*", "dags/sql/dw1/archive")
    _commit(project, monkeypatch, "second", "2040-01-05")  # later than the first run, whenever that was


def _commit(project, monkeypatch, name, day):
    shutil.copytree(FOLDER / name, project.root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    if project.settings:
        project.write("datasets.yml", yaml.safe_dump(project.settings) + (project.root / "datasets.yml").read_text())
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", f"{day}T09:00:00Z")
    project.commit()


class Samples:
    """What the release wrote with one catalog: `datahub` or `openmetadata`."""

    def __init__(self, catalog, server):
        self.catalog, self.server = catalog, server

    def text(self, name):
        return (FOLDER / self.catalog / name).read_text().replace(ADDRESS, self.server.url)

    def json(self, name):
        return json.loads(self.text(name))

    def load_catalog(self, moment):
        """Fill the stand-in as it was `before` or `after` the run of the second commit."""
        self.restore(self.json(f"catalog-{moment}.json"))

    def restore(self, saved):
        if self.catalog == "datahub":
            restore_datahub(self.server, saved)
        else:
            restore_openmetadata(self.server, saved)
