"""A project that the releases without a record published, and that a steward then edited.

The samples named `upgrade-*.json` are the catalogs that those releases left. Their stamps name the first commit, so
its files, its author and its date must stay as they are.
"""

import json

from released.catalogs import restore_datahub, restore_openmetadata
from released.shop import sample

RECIPE = """\
source: {type: bigquery, config: {project_ids: [my-project]}}
sink: {type: datahub-rest, config: {server: "${DATAHUB_GMS_URL}", token: "${DATAHUB_GMS_TOKEN}"}}
"""
COLUMNS = ("same", "edited", "skipped", "both")  # named after who changes them: nobody, the steward, Git, or the two
SIDECAR = "dags/sql/dw1/sales.yml"


def commit(project, monkeypatch, release, number):
    """The first commit was published. The second comes later than any sample, and its run is skipped."""
    name, day = {1: ("a", "2026-01-05"), 2: ("b", "2040-01-05"), 3: ("a", "2040-01-06")}[number]
    settings = {
        "directories": [{"path": "dw1", "defaults": {"domain": name}}],
        "vocabulary": {key: ["a", "b"] for key in ("groups", "domains")},
        **project.settings,
    }
    if release != "0aa64bc":
        settings["datasets"] = [{"dataset_id": "shop", "description": f"Shop {name}"}]
    table = {"dataset_id": "shop", "name": "sales", "external": True, "description": "Sales", "owners": [name]}
    texts = {"same": "Same", "edited": '{{ doc("edited") }}', "skipped": f"Skipped {name}", "both": f"Both {name}"}
    columns = [{"name": column, "description": texts[column]} for column in COLUMNS]
    project.write("datasets.yml", json.dumps(settings, sort_keys=True))
    project.write("templates/bigquery-recipe.template.yml", RECIPE)
    project.write("dags/sql/text.md", "{% docs edited %}Shared{% enddocs %}")
    project.write(SIDECAR, json.dumps({"version": 1, "table": table, "columns": columns}))
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", f"{day}T09:00:00Z")
    return project.commit()


def load_datahub(gms, release):
    restore_datahub(gms, json.loads(sample(f"upgrade-{release}-datahub.json")))


def load_openmetadata(server, release):
    restore_openmetadata(server, json.loads(sample(f"upgrade-{release}-openmetadata.json")))
