"""Edits a column in the embedded catalog as a steward would in DataHub's UI, which the embedded catalog lacks.

Run it at the root of a project that has been synced with `--local`:

    python -m catalog_sync.datahub.steward PROJECT.DATASET.TABLE COLUMN TEXT
"""

import sys
import time
from contextlib import closing
from pathlib import Path

from catalog_sync.catalog.draft import content_of
from catalog_sync.datahub.lite import Lite
from catalog_sync.model.change import Write

CATALOG = Path(".catalog-sync/local/catalog.db")
EDITS = "editableSchemaMetadata"


def steward_edits(table: str, column: str, **fields: object) -> None:
    urn = f"urn:li:dataset:(urn:li:dataPlatform:bigquery,{table},PROD)"
    if not CATALOG.exists():
        sys.exit("There is no embedded catalog here. Run `catalog-sync run --local` in this folder first.")
    with closing(Lite(CATALOG)) as catalog:
        stored = catalog.read([urn], ["schemaMetadata", EDITS])[urn]
        if not stored:
            sys.exit(f"The embedded catalog has no table {table}. Name it as PROJECT.DATASET.TABLE.")
        if column not in (field["fieldPath"] for field in content_of(stored, "schemaMetadata").get("fields", [])):
            sys.exit(f"The embedded catalog has no plain column `{column}` in {table}.")
        columns = {field["fieldPath"]: field for field in content_of(stored, EDITS).get("editableSchemaFieldInfo", [])}
        columns[column] = {"fieldPath": column, **columns.get(column, {}), **fields}
        stamp = {"time": int(time.time() * 1000), "actor": "urn:li:corpuser:steward"}
        new = {**content_of(stored, EDITS), "editableSchemaFieldInfo": list(columns.values()), "lastModified": stamp}
        catalog.write([Write(urn, EDITS, stored.get(EDITS), new)])


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    steward_edits(sys.argv[1], sys.argv[2], description=sys.argv[3])


if __name__ == "__main__":
    main()
