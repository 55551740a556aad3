"""Plays a week in which an engineer and a steward edit one table, on a scratch copy of the example project."""

from scratch import SIDECAR, SQL, TABLE, commit, output_of, replace, synced_example

from catalog_sync.datahub.steward import steward_edits


def show(command: str) -> None:
    print(f"$ catalog-sync {command}\n{output_of(command)}\n")


def merge() -> None:
    """Commit the changes, and run what the action runs on a push."""
    commit()
    show("run --local --base HEAD~ --catch-up")


def week() -> None:
    print("== Monday. In the UI, a steward rewords `order_count`, and describes and tags `signed_up_on`.\n")
    steward_edits(TABLE, "order_count", description="Orders that were paid for and not cancelled.")
    tags = {"tags": [{"tag": "urn:li:tag:pii"}]}
    steward_edits(TABLE, "signed_up_on", description="The day of sign-up.", globalTags=tags)
    show("status --local")

    print("== Tuesday. An engineer rewords another value in the same sidecar. The steward's text stays.\n")
    replace(SIDECAR, "who signed up.", "who signed up, with or without orders.")
    merge()

    print("== Wednesday. The engineer renames `signed_up_on`. The steward's work comes along.\n")
    replace(SQL, "c.signed_up_on,\n", "c.signed_up_on AS joined_on,\n")
    replace(SIDECAR, "columns:\n", "columns:\n  - {name: joined_on, renamed_from: signed_up_on}\n")
    merge()

    print("== Thursday. The steward's wording goes into Git, and its merge has nothing to write.\n")
    show("import datahub --local --edits")
    merge()

    print("== Friday. Git and the catalog agree, and each value says where it came from.\n")
    show("status --local")
    show("show --local dim_customers")


if __name__ == "__main__":
    with synced_example():
        week()
