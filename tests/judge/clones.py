"""Reads the queries, schemas and stored functions of each public repository, at a pinned commit."""

import json
import re
import subprocess
import sys
from functools import cached_property

import yaml
from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment

from judge.schemas import from_bigquery


class Repository:
    name: str
    commit: str
    query_paths: str  # a pattern

    def __init__(self, clones, cache):
        self._cache = cache
        for self._clone in clones:
            if not self._git("cat-file", "-e", self.commit, check=False).returncode:
                return
        sys.exit(f"No clone has the commit {self.commit} of {self.name}. Clone it with all its branches.")

    @cached_property
    def paths(self):
        return set(self._git("ls-tree", "-r", "--name-only", self.commit).stdout.splitlines())

    def queries(self):
        return sorted(path for path in self.paths if re.fullmatch(self.query_paths, path))

    def text(self, path):
        return self._cache.get([self.commit, path], lambda: self._show(path))

    def _show(self, path):
        return self._git("show", f"{self.commit}:{path}").stdout

    def _git(self, *arguments, check=True):
        return subprocess.run(["git", "-C", self._clone, *arguments], capture_output=True, text=True, check=check)


class Mozilla(Repository):
    name = "mozilla/bigquery-etl"
    commit = "9a613798a5decb15b95f05ad5036f394f0f07bab"  # on the branch generated-sql
    query_paths = r"sql/[^/]+/[^/]+/[^/]+/query\.sql"

    def sql(self, path):
        """Render a query as it is run each day."""
        text = self.text(path)
        if not re.search(r"\{[{%#]", text):
            return text
        return SandboxedEnvironment(undefined=StrictUndefined).from_string(text).render(is_init=lambda: False)

    def project(self, path):
        return path.split("/")[1]

    def schema(self, table):
        path = f"sql/{table.replace('.', '/')}/schema.yaml"
        if path not in self.paths:
            return None
        return self._cache.get([self.commit, path, "schema"], lambda: self._read_schema(path))

    def _read_schema(self, path):
        return from_bigquery(yaml.load(self._show(path), Loader=yaml.CSafeLoader).get("fields") or [])

    def builder(self, table):
        return None  # every table that is known has a schema.yaml

    def function_path(self, name):
        path = f"sql/{name.replace('.', '/')}/udf.sql"
        return path if path in self.paths else None


class Mimic(Repository):
    name = "MIT-LCP/mimic-code"
    commit = "8bcbd190ca75670cd5281f9ead3611ae1cefb73e"
    query_paths = r"mimic-i(ii|v)/concepts/.+\.sql"

    def sql(self, path):
        return self.text(path)

    def project(self, path):
        return "physionet-data"

    def schema(self, table):
        _, dataset, name = table.split(".")
        version, _, module = dataset.partition("_")
        if version == "mimiciii" and module != "derived":
            path = f"mimic-iii/buildmimic/bigquery/schemas/{name.upper()}.schema.json"
        else:
            path = f"mimic-iv/buildmimic/bigquery/schemas/{module}/{name}.json"
        return from_bigquery(json.loads(self.text(path))) if path in self.paths else None

    def builder(self, table):
        """Find the query that builds a derived table, which has no schema file."""
        _, dataset, name = table.split(".")
        folder = {"mimiciii_derived": "mimic-iii/", "mimiciv_derived": "mimic-iv/"}.get(dataset)
        for path in self.queries() if folder else ():
            if path.startswith(folder) and path.endswith(f"/{name}.sql"):
                return path
        return None

    def function_path(self, name):
        return None
