"""A project of some size, with its warehouse and what its catalog holds before the first sync."""

import csv
import json
from collections import Counter

import yaml

from bench.results import Failure
from bench.services import SlowBigQuery, SlowGms
from bench.tables import columns, full_name, short_name
from catalog_sync.warehouses.embedded.start import throwaway_account
from project import KEEP, Project, urn
from standins.bigquery import table_name
from standins.gms import without

_OWNER, _TAG = "urn:li:corpGroup:analytics", "urn:li:tag:certified"


class World:
    def __init__(self, folder, kind, tables, inputs=(), **settings):
        """`inputs` are tables that the catalog has, and that the project only reads."""
        self.folder, self.tables, self.inputs = folder, tables, inputs
        self.name = f"{len(tables):,} {kind} tables"
        self.project, self.bigquery = Project(folder / "repository"), SlowBigQuery()
        (folder / "account.json").write_text(json.dumps(throwaway_account(self.bigquery.url)))
        self.project.config(directories=["."], **settings)
        self.project.template(project_ids=[tables[0]["project"]])
        for table in tables:
            save_model(self.project, table)
            self.bigquery.tables[table_name(full_name(table))] = _resource(table)
        self.project.commit()
        self.project.git("repack", "-adq", "--window=0")  # as in a clone

    def catalog(self):
        gms = SlowGms()
        gms.put(_OWNER, "corpGroupInfo", {"admins": [], "members": [], "groups": []})
        gms.put(_TAG, "tagProperties", {"name": "certified"})
        for table in self.inputs:
            gms.put(urn_of(table), "status", {"removed": False})
            gms.put(urn_of(table), "schemaMetadata", _schema(table))
        return gms

    def most_read(self):
        """Return the model that the most others read, of those that are a single query."""
        readers = Counter(name for table in self.tables for name in set(table["reads"]) - {short_name(table)})
        queries = [table for table in self.tables if ";" not in table["sql"]]
        return max(queries, key=lambda table: readers[short_name(table)])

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


def save_model(project, table):
    """Write a table's SQL and sidecar, and return the sidecar's path."""
    return project.model(
        full_name(table),
        table["description"] or KEEP,
        {column: field.get("description") or KEEP for column, field in columns(table["fields"])},
        sql=table["sql"],
        at=f"{table['dataset']}/{table['table']}",
        owners=["analytics"],
        tags=["certified"],
    )


def urn_of(table):
    return urn(full_name(table))


def verify(gms, tables):
    """A quick run that published nothing would prove nothing."""
    for table in tables:
        if not _is_published(gms, table):
            raise Failure(f"The catalog does not show all that it should for {short_name(table)}.")
    names = {short_name(table) for table in tables}
    readers = [table for table in tables if names.intersection(table["reads"])]
    traced = [
        table for table in readers if (gms.get(urn_of(table), "upstreamLineage") or {}).get("fineGrainedLineages")
    ]
    if len(traced) < len(readers) / 2:  # a real model may only filter by another
        raise Failure(f"Only {len(traced)} of the {len(readers)} models that read another have column lineage.")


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
    return _TAG in str(gms.get(at, "globalTags")) and _OWNER in str(gms.get(at, "ownership"))


def _resource(table):
    resource = {"type": "TABLE", "schema": {"fields": without("description", table["fields"])}}
    if table.get("is_view"):
        resource |= {"type": "VIEW", "view": {"query": f"SELECT * FROM raw.{table['table']}"}}
    return resource


def _schema(table):
    """Return a `schemaMetadata` with the table's columns and comments. Having DataHub's source make it takes long."""
    fields = []
    for name, field in columns(table["fields"]):
        kind = "Array" if field["mode"] == "REPEATED" else "Record" if field["type"] == "RECORD" else "String"
        stored = {"fieldPath": name, "nativeDataType": field["type"], "nullable": True, "recursive": False}
        stored["type"] = {"type": {f"com.linkedin.schema.{kind}Type": {}}}
        if "description" in field:
            stored["description"] = field["description"]
        fields.append(stored)
    return {"schemaName": full_name(table), "platform": "urn:li:dataPlatform:bigquery", "version": 0, "fields": fields}


def _dataset_field(name, field):
    """With no type, `dataset upsert` would send no column at all."""
    return {"id": name, "type": "string", "description": field.get("description")}
