"""Plays a week in which an engineer and a steward edit one table, on a scratch copy of the example project."""

import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from catalog_sync.datahub.lite import Lite
from catalog_sync.model.change import Write

TABLE = "urn:li:dataset:(urn:li:dataPlatform:bigquery,my-project.analytics.dim_customers,PROD)"
SIDECAR, SQL = "dags/sql/dw1/dim_customers.yml", "dags/sql/dw1/dim_customers.sql"


def catalog_sync(*arguments: str, is_shown: bool = True) -> None:
    done = subprocess.run([sys.executable, "-m", "catalog_sync", *arguments], capture_output=True, text=True)
    if is_shown or done.returncode:
        print(f"$ catalog-sync {' '.join(arguments)}\n{done.stdout}")
    if done.returncode:
        sys.exit(done.stderr)


def git(*arguments: str) -> None:
    author = ("-c", "user.name=Example", "-c", "user.email=example@example.com", "-c", "commit.gpgSign=false")
    subprocess.run(["git", *author, *arguments], check=True, capture_output=True)


def merge(*edits: tuple[str, str, str]) -> None:
    """Commit these replacements, and run what the action runs on a push."""
    for path, old, new in edits:
        Path(path).write_text(Path(path).read_text("utf-8").replace(old, new), "utf-8")
    git("commit", "--all", "--message", "Change the customers")
    catalog_sync("run", "--local", "--base", "HEAD~", "--catch-up")


def steward_edits(column: str, **fields: object) -> None:
    """The embedded catalog has no UI, so this writes what the UI would."""
    with closing(Lite(Path(".catalog-sync/local/catalog.db"))) as catalog:
        old = catalog.read([TABLE], ["editableSchemaMetadata"])[TABLE]["editableSchemaMetadata"]
        columns = {one["fieldPath"]: one for one in old.value["editableSchemaFieldInfo"]}
        columns[column] = {"fieldPath": column, **columns.get(column, {}), **fields}
        stamp = {"time": int(time.time() * 1000), "actor": "urn:li:corpuser:steward"}
        new = {**old.value, "editableSchemaFieldInfo": list(columns.values()), "lastModified": stamp}
        catalog.write([Write(TABLE, "editableSchemaMetadata", old, new)])


def week() -> None:
    catalog_sync("init", "--example", ".", is_shown=False)
    git("init")
    git("add", "--all")
    git("commit", "--message", "Start")
    catalog_sync("run", "--local", is_shown=False)

    print("== Monday. In the UI, a steward rewords `order_count`, and describes and tags `signed_up_on`.\n")
    steward_edits("order_count", description="Orders that were paid for and not cancelled.")
    steward_edits("signed_up_on", description="The day of sign-up.", globalTags={"tags": [{"tag": "urn:li:tag:pii"}]})
    catalog_sync("status", "--local")

    print("== Tuesday. An engineer rewords another value in the same sidecar. The steward's text stays.\n")
    merge((SIDECAR, "who signed up.", "who signed up, with or without orders."))

    print("== Wednesday. The engineer renames `signed_up_on`. The steward's work comes along.\n")
    renamed = "columns:\n  - {name: joined_on, renamed_from: signed_up_on}\n"
    merge((SQL, "c.signed_up_on,\n", "c.signed_up_on AS joined_on,\n"), (SIDECAR, "columns:\n", renamed))

    print("== Thursday. The steward's wording goes into Git, and its merge has nothing to write.\n")
    catalog_sync("import", "datahub", "--local", "--edits")
    merge()

    print("== Friday. Git and the catalog agree, and each value says where it came from.\n")
    catalog_sync("status", "--local")
    catalog_sync("show", "--local", "dim_customers")


if __name__ == "__main__":
    start = Path.cwd()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            week()
        finally:
            os.chdir(start)
