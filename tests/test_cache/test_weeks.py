"""Random changes, between which a warm cache and none must agree. `WEEKS=50` plays more of them."""

import os
import random
from collections import Counter
from itertools import count, cycle
from pathlib import Path

import pytest

from weeks.commits import Slot
from weeks.week import Week

WEEKS = int(os.environ.get("WEEKS", "3"))
FIRST = int(os.environ.get("FIRST_WEEK", "0"))
CASES = [
    pytest.param(catalog, seed, marks=pytest.mark.slow if seed or catalog == "openmetadata" else ())
    for catalog in ("datahub", "openmetadata")
    for seed in range(FIRST, FIRST + WEEKS)
]


class ComparedWeek(Week):
    def __init__(self, runs, *arguments):
        super().__init__(*arguments)
        self.runs, self.left_out = runs, Counter()
        self.checks = cycle([["plan", "--catch-up"], ["status"], ["plan", "--catch-up"], ["validate"]])

    def command(self, *arguments):
        if "--catch-up" in arguments:
            self.compare("plan", *arguments[1:])
        result = super().command(*arguments)
        file = Path(".catalog-sync/report.json")
        report = file.read_bytes()
        self.compare(*next(self.checks))
        file.write_bytes(report)  # the week finds a run's journal through it
        return result

    def compare(self, *arguments):
        self.runs.agree(*arguments)
        self.left_out[arguments[0]] += len(self.runs.left_out)


@pytest.mark.slow
@pytest.mark.parametrize(("ui", "seed"), CASES, indirect=["ui"])
def test_a_week(project, bigquery, ui, runs, seed, monkeypatch):
    week = ComparedWeek(runs, seed, project, bigquery, ui, monkeypatch)
    week.play()
    if seed < 2:  # in some other weeks, a catch-up never finds a table that it can leave out
        assert week.left_out["plan"]


class Chain:
    """Tables that read each other, with lineage and inherited text, which the weeks lack."""

    TABLES = ("hits", "orders", "report", "users", "visits")
    COLUMNS = ("id", "email", "city")

    def __init__(self, seed, project, bigquery, ui):
        self.random, self.project, self.bigquery, self.ui = random.Random(seed), project, bigquery, ui
        self.texts = (f"Text {number}." for number in count())

    def move(self):
        moves = [*[self.describe, self.edit] * 2, self.query, self.build, self.delete, self.configure]
        self.random.choice(moves)(self.random.choice(self.TABLES))

    def some_columns(self):
        return self.random.sample(self.COLUMNS, self.random.randint(1, 3))

    def describe(self, table):
        if not (self.project.root / f"dags/sql/dw1/{table}.sql").exists():
            self.query(table)
        columns = {name: self.random.choice([next(self.texts), "", {}]) for name in self.some_columns()[1:]}
        self.project.model(f"shop.{table}", columns=columns, sql=None)

    def query(self, table):
        source = self.random.choice([*self.TABLES[: self.TABLES.index(table)], "raw", "hi*"])
        columns = self.random.choice(["*", ", ".join(self.some_columns())])
        self.project.write(f"dags/sql/dw1/{table}.sql", f"SELECT {columns} FROM `shop.{source}`")

    def edit(self, table):
        if columns := self.ui.columns(table):
            self.ui.edit(Slot(table, self.random.choice(columns), "description"), next(self.texts))

    def build(self, table):
        self.bigquery.add(f"shop.{table}", dict.fromkeys(self.COLUMNS, "STRING"))
        if self.random.random() < 0.5:
            self.ui.ingest(table, self.COLUMNS)

    def delete(self, table):
        (self.project.root / f"dags/sql/dw1/{table}.yml").unlink(missing_ok=True)

    def configure(self, table):
        settings = {"inherit": self.random.random() < 0.8, "lineage": self.random.random() < 0.7}
        if self.random.random() < 0.4:
            settings["defaults"] = {"columns": [{"name": "email", "description": next(self.texts)}]}
        self.project.config(**settings, on_removed=self.random.choice(["keep", "withdraw"]))


@pytest.mark.parametrize(("ui", "seed"), CASES, indirect=["ui"])
def test_changes_along_a_chain(project, bigquery, ui, shop, runs, seed):
    chain = Chain(seed, project, bigquery, ui)
    project.config(inherit=True, lineage=True, rules={"column-in-sql": "off"})
    runs.settle("users")
    for _ in range(8):
        chain.move()
        project.commit()
        selector = chain.random.choice([[], ["--base", "HEAD~"]])
        runs.plan(*selector)
        runs.agree(chain.random.choice(["status", "validate"]))
        if chain.random.random() < 0.8:
            project.text("run", "--catch-up", *selector)
            runs.plan()
