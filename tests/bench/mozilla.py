"""Real tables with their real SQL, from a clone of mozilla/bigquery-etl."""

import io
import random
import re
import subprocess
import tarfile

import yaml

from bench.results import Failure
from judge.clones import Mozilla

PROJECT = "moz-fx-data-shared-prod"
# A few of the schemas have columns that their query no longer gives.
SETTINGS = {"lineage": True, "sql": {"functions": {"is_init": False}}, "rules": {"column-in-sql": "warn"}}
_FILES = ("query.sql", "schema.yaml", "metadata.yaml")
_READ_TABLE = re.compile(rf"\b(?:FROM|JOIN)\s+(?:{PROJECT}\.)?(\w+\.\w+)(?![\w.])", re.IGNORECASE)
_TYPES = {"INT64": "INTEGER", "FLOAT64": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}  # as `tables.get` names them


def read(clone, size):
    """Return `size` models, and the other tables that they read whose schema is known.

    Datasets are taken whole, in a seeded order, since a model mostly reads its neighbours.
    """
    files = _files(clone)
    names = sorted(name for name, file in files if file == "query.sql" and (name, "schema.yaml") in files)
    datasets = sorted({name.partition(".")[0] for name in names})
    random.Random(0).shuffle(datasets)
    names.sort(key=lambda name: datasets.index(name.partition(".")[0]))
    models = {}
    for name in names:
        if len(models) < size and (table := _table(files, name)):
            sql = files[name, "query.sql"].decode()
            models[name] = table | {"sql": sql, "reads": _READ_TABLE.findall(sql.replace("`", ""))}
    others = {name for model in models.values() for name in model["reads"]} - models.keys()
    inputs = [_table(files, name) for name in sorted(others)]
    return list(models.values()), [table for table in inputs if table]


def _files(clone):
    """Return the files' bytes, by their table's name and their own."""
    paths = [f"sql/{PROJECT}/*/{file}" for file in _FILES]
    archive = subprocess.run(["git", "-C", clone, "archive", Mozilla.commit, *paths], capture_output=True)
    if archive.returncode:
        raise Failure(f"{clone} lacks the commit {Mozilla.commit} of {Mozilla.name}. Clone it with all its branches.")
    files = {}
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as members:
        for member in members:
            *folders, file = member.name.split("/")[2:] or [""]
            if member.isfile() and len(folders) == 2:
                files[".".join(folders), file] = members.extractfile(member).read()
    return files


def _table(files, name):
    """Return None for a table whose schema is not known."""
    try:
        schema = yaml.load(files.get((name, "schema.yaml"), b""), yaml.CSafeLoader) or {}
        metadata = yaml.load(files.get((name, "metadata.yaml"), b""), yaml.CSafeLoader) or {}
    except yaml.YAMLError:  # it includes another file, with a tag of that project's own
        return None
    if not (fields := _fields(schema)):
        return None
    dataset, table = name.split(".")
    description = metadata.get("description") or ""
    return {"project": PROJECT, "dataset": dataset, "table": table, "description": description, "fields": fields}


def _fields(parent):
    """Return the fields in the form of `tables.get`, without a name's second use."""
    fields = {}
    for given in parent.get("fields") or []:
        kind = given["type"].upper()
        field = {"name": str(given["name"]), "type": _TYPES.get(kind, kind), "mode": given.get("mode") or "NULLABLE"}
        if given.get("description"):
            field["description"] = given["description"]
        if given.get("fields"):
            field["fields"] = _fields(given)
        fields.setdefault(field["name"].lower(), field)
    return list(fields.values())
