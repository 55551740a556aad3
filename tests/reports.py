"""Reports that would take long to produce with a run."""

from dataclasses import replace

from catalog_sync.model.change import Change
from catalog_sync.model.problem import Edit, Location, Problem
from catalog_sync.model.results.report import Report, Scope, TableResult

HOSTILE = """@everyone <!channel> <@U123> #1 *bold* & <https://evil.example|click> <img src=x>
```
| a | b |
|---|---|
</details> ![x](https://evil.example)
````
# Injected
::add-mask::x
##[error]x"""


def report_of(tables, problems=(), mode="plan"):
    stages = dict.fromkeys(("validate", "recipe", "ingest", "publish"), "done")
    report = Report("run-1", mode, False, scopes=[Scope("my-project", "PROD")], stages=stages)
    report.tables, report.problems = tables, list(problems)
    report.settle()
    return report


def table(name, old, new, column=None):
    change = Change("urn", "description", "replace" if old else "add", column, old, new, destructive=bool(old))
    change = replace(change, edit=Edit()) if old else change
    return TableResult(f"dags/{name}.yml", "changed", f"my-project.shop.{name}", published=True, changes=[change])


def big_report(size=2000, **more):
    """Only the last table loses text."""
    return report_of(
        [table(f"t{n:04}", "Old" if n == 1999 else None, f"{n} " + "새 글 🎉 <&> " * 40) for n in range(size)], **more
    )


def hostile_report(**more):
    problem = Problem("catalog-refused", HOSTILE, HOSTILE, Location("dags/a,b::\n`@evil`.yml"), stage="publish")
    return report_of([table("t", "::stop-commands::x", HOSTILE, column=HOSTILE)], [problem], **more)
