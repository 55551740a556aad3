"""Follows one change from a pull request to the catalog, on a scratch copy of the example project."""

from scratch import SIDECAR, SQL, TABLE, commit, output_of, replace, synced_example

from catalog_sync.datahub.steward import steward_edits

EDIT = "The day of sign-up, in the customer's time zone."
NEW_SQL = "  SUM(o.amount) AS total_spent,\n"
NEW_YAML = "  - {name: total_spent, description: What they have paid so far.}\n"
OLD_COUNT, NEW_COUNT = "COUNT(o.order_id)", "COUNTIF(o.status = 'delivered')"
OLD_TEXT, NEW_TEXT = "Orders that were not cancelled.", "Orders that have been delivered."
STAGES = {
    "validate --local --base HEAD~": "checks the sidecar, and lists it in .catalog-sync/targets.json",
    "recipe --local": "tells DataHub's ingestion which tables to read, in .catalog-sync/recipe.yml",
    "ingest --local": "copies the new column from the warehouse into the catalog",
    "publish --local": "writes text and lineage, and keeps a journal for undo in .catalog-sync/runs/",
}
NEXT = """
Try next, with no account:
  . .venv/bin/activate && catalog-sync init --example ../try-it    a copy of this example to change
  make week                                                        a week of edits in Git and in the UI
  docs/tutorial.md                                                 the same steps on your own repository"""


def show(command: str) -> None:
    lines = [f"$ catalog-sync {command}", *filter(None, output_of(command).splitlines())]
    print(*(f"  {line}" for line in lines), sep="\n")


def demo() -> None:
    print("\n1. In the catalog's UI, a steward describes the column `signed_up_on` of `dim_customers`:")
    steward_edits(TABLE, "signed_up_on", description=EDIT)
    print(f'  "{EDIT}"')

    print("\n2. An engineer adds a column to the model, and describes it in the YAML file beside it, the sidecar:")
    for path, after, line in ((SQL, "  c.signed_up_on,\n", NEW_SQL), (SIDECAR, "columns:\n", NEW_YAML)):
        replace(path, after, after + line)
        print(f"  {path}  + {line.strip()}")
    replace(SQL, OLD_COUNT, NEW_COUNT)
    print(f"  They also change `order_count` to {NEW_COUNT}, and forget its description.")

    print("\n3. The pull request shows the plan, and asks about that description. Nothing is written yet.")
    show("plan --local --base HEAD")

    print("\n4. The engineer corrects the text, and the merge runs four stages. Here is the last line of each.")
    replace(SIDECAR, OLD_TEXT, NEW_TEXT)
    commit()
    for command, purpose in STAGES.items():
        print(f"  $ catalog-sync {command}  # {purpose}\n  {output_of(command).splitlines()[-1]}")

    print("\n5. The catalog has the engineer's text, from Git. The steward's text, from the UI, is still there.")
    show("show dim_customers --local")
    print(NEXT)


if __name__ == "__main__":
    print("This runs on a scratch copy of the example project, with an embedded warehouse and catalog.", flush=True)
    with synced_example():
        demo()
