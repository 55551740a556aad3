"""The commands that set a repository up, and write sidecars."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from catalog_sync.cli import options
from catalog_sync.model.problem import ConfigError

if TYPE_CHECKING:
    from catalog_sync.cli.output import Terminal
    from catalog_sync.pipeline.opening import OpenProject

_PLATFORMS = ("bigquery", "postgres", "mysql")


@options.command(*options.display)
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--platform", type=click.Choice(_PLATFORMS), default="bigquery", help="The warehouse.")
@click.option("--project", metavar="ID", help="The BigQuery project or PostgreSQL database. Default: from the SQL.")
@click.option("--catalog", type=click.Choice(("datahub", "openmetadata")), default="datahub", help="The catalog.")
@click.option("--service", metavar="NAME", help="The name of the BigQuery service in OpenMetadata.")
@click.option("--skill", is_flag=True, help="Install only the skill for coding agents.")
@click.option("--skills-dir", default=".agents/skills", metavar="FOLDER", help="Where your agent looks for skills.")
@click.option("--example", is_flag=True, help="Write a small project to try with `run --local`.")
def init(output: "Terminal", folder: Path, skill: bool, skills_dir: str, example: bool, **warehouse: Any) -> None:
    """Set up a repository that has SQL files.

    FOLDER is the repository's root. It gets datasets.yml, the recipe template and the workflow. Nothing is overwritten.

    Example: catalog-sync init --project my-project
    """
    from catalog_sync.authoring import init as command

    with output.exit_on_failure(), output.library_logs():
        if example:
            written = command.write_example(folder)
        elif skill:
            written = command.write_skill(folder, skills_dir)
        else:
            written = command.init(folder, partial(click.echo, err=True), **warehouse)
    if skill:
        output.finish(written)
    output.finish(written, _next_steps(folder, example, warehouse["platform"]))


def _next_steps(folder: Path, is_example: bool, platform: str) -> str:
    lines = ["Now try:"]
    if folder != Path():
        lines.append(f"  cd {folder}")
    steps = ("run --local", "show fact_events --local") if is_example else ("doctor", "import catalog", "draft PATH")
    lines += [f"  catalog-sync {step}" for step in steps]
    if not is_example and platform == "bigquery":
        lines.append("With no account yet, try `catalog-sync draft PATH --local`.")
    return "\n".join(lines)


@options.project_command(options.dry_run, *options.common)
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--include-ingested", is_flag=True, help="Also import warehouse comments where nobody edited the text.")
@click.option("--external", metavar="DATASET", multiple=True, help="Also import the tables there that no model builds.")
@click.option("--edits", is_flag=True, help="Import only edits to values that the sidecars already have.")
def datahub(
    opened: "OpenProject",
    paths: options.Paths,
    external: tuple[str, ...],
    include_ingested: bool,
    edits: bool,
    dry_run: bool,
) -> object:
    """Copy what people entered in the catalog into sidecars.

    PATHS are sidecars, SQL files or directories. With none, every model is imported.

    Example: catalog-sync import catalog --edits --dry-run
    """
    from catalog_sync.authoring.import_catalog.command import import_catalog
    from catalog_sync.authoring.import_catalog.edits import import_edits

    if edits and (external or include_ingested):
        raise ConfigError("usage", "--edits imports only drift.", "Leave out --external and --include-ingested.")
    if edits:
        return import_edits(opened.inventory, opened.destinations, opened.progress, paths, dry_run)
    return import_catalog(
        opened.graph, opened.destinations, opened.progress, paths, external, include_ingested, dry_run
    )


@options.project_command(options.dry_run, options.no_cache, *options.display)
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--dataset", metavar="NAME", help="The dataset of dbt's target. A manifest or a profile needs none.")
def dbt(opened: "OpenProject", path: Path, dataset: str | None, dry_run: bool) -> object:
    """Copy a dbt project's descriptions, tags and owners into sidecars.

    PATH is the project's folder, or its manifest.json. Of dbt's own files, only .dbtignore changes.

    Example: catalog-sync import dbt . --dataset analytics
    """
    from catalog_sync.authoring.import_dbt import import_dbt

    opened.connections.is_offline = True
    return import_dbt(opened.project, opened.progress, path, dataset, dry_run)


import_ = click.Group(
    "import",
    [datahub, dbt],
    help="Write sidecars from the catalog, or from a dbt project.\n\nExample: catalog-sync import catalog",
)
import_.add_command(datahub, "catalog")


@options.project_command(options.dry_run, *options.common)
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--dataset", metavar="NAME", help="The dataset, for a model that has no sidecar yet.")
@click.option("--from-comments", is_flag=True, help="Describe a column that has no text with its SQL comment.")
@click.option("--prune", is_flag=True, help="Remove the columns that the SQL no longer has, and print their text.")
def draft(opened: "OpenProject", paths: options.Paths, **choices: Any) -> object:
    """Create or complete sidecars, from the warehouse or the SQL.

    PATHS are sidecars, SQL files or directories.

    Example: catalog-sync draft dags/sql/dw1/fact_orders.sql
    """
    from catalog_sync.authoring.draft.command import DraftOptions, draft

    return draft(opened.graph, opened.destinations, opened.progress, paths, DraftOptions(**choices))


@options.project_command(options.dry_run, *options.common)
@click.argument("path", type=click.Path(path_type=Path))
@click.argument("columns", nargs=-1)
@click.option("--table", is_flag=True, help="Confirm the table's own description.")
@click.option("--base", metavar="REF", help="Compare with REF in place of the default branch.")
def confirm(
    opened: "OpenProject", path: Path, columns: tuple[str, ...], table: bool, base: str | None, dry_run: bool
) -> object:
    """Say that descriptions are still true after their SQL changed.

    PATH is a sidecar, a SQL file or a directory. With no COLUMNS and no --table, all that is in doubt is confirmed.

    Example: catalog-sync confirm dags/sql/dw1/fact_orders.yml amount
    """
    from catalog_sync.authoring.confirm import ConfirmOptions, confirm

    names = [column.strip() for column in columns]
    return confirm(opened, path, ConfirmOptions(("", *names) if table else tuple(names), base, dry_run))


@options.command(*options.common)
@click.option("--daily-recipe", type=options.FILE, help="Check that your daily ingestion keeps what is published.")
def doctor(output: "Terminal", daily_recipe: Path | None, local: bool) -> None:
    """Try each connection, and say what to change.

    Example: catalog-sync doctor --daily-recipe daily.yml
    """
    from catalog_sync.ci.github import Event
    from catalog_sync.ci.slack_api import examine_slack
    from catalog_sync.commands.doctor import doctor
    from catalog_sync.report.results import render_findings

    with output.exit_on_failure(), output.open_project(local) as opened:
        only_reads = Event.from_environment().is_before_merge
        findings = [*doctor(opened.graph, opened.destinations, daily_recipe, only_reads), *examine_slack()]
    exit_code = max(finding.exit_code for finding in findings)
    result: dict[str, Any] = {"exit_code": exit_code, "findings": findings}
    output.print_result(result, lambda shown: render_findings(shown["findings"]))
    raise SystemExit(exit_code)


@click.command()
def schema() -> None:
    """Print the sidecar's JSON Schema, for editors.

    Example: catalog-sync schema > sidecar.schema.json
    """
    from catalog_sync.model.codec import to_json
    from catalog_sync.project.config.file import names_by_layout
    from catalog_sync.project.sidecars.schemas import sidecar_schema

    click.echo(to_json(sidecar_schema(names_by_layout(Path.cwd()))))
