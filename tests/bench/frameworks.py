"""Turns a project into a chain of dbt's or Dataform's models."""

from contextlib import closing

import yaml

import tools

_PROFILE = {"type": "bigquery", "method": "oauth", "project": "my-project", "dataset": "shop"}


def write_dbt(project, size):
    project.config(root="models", directories=["."])
    project.write("dbt_project.yml", "name: shop\nprofile: shop\n")
    project.write("profiles.yml", yaml.safe_dump({"shop": {"target": "prod", "outputs": {"prod": _PROFILE}}}))
    for number in range(size):
        source = f"{{{{ ref('step_{number - 1}') }}}}" if number else "raw.events"
        project.write(f"models/step_{number}.sql", f"SELECT id, amount FROM {source}\n")
    models = [{"name": f"step_{number}", "description": f"Step {number}."} for number in range(size)]
    project.write("models/schema.yml", yaml.safe_dump({"models": models}))


def write_dataform(project, size):
    project.config(root="definitions", directories=["."])
    project.write("workflow_settings.yaml", "defaultProject: my-project\ndefaultDataset: shop\ndefaultLocation: US\n")
    project.write(".gitignore", "node_modules/\n")
    with closing(tools.DataformCore()) as core:
        core.install(project.root)
    for number in range(size):
        source = f"${{ref('step_{number - 1}')}}" if number else "raw.events"
        config = f'config {{type: "table", description: "Step {number}."}}'
        project.write(f"definitions/step_{number}.sqlx", f"{config}\nSELECT id, amount FROM {source}\n")


FRAMEWORKS = {"dbt": (tools.DBT, write_dbt), "Dataform": (tools.DATAFORM, write_dataform)}
