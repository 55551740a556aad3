"""The settings of a daily recipe that would overwrite what is published, or that differ from the template's."""

import re
from collections.abc import Iterator
from typing import Any

from catalog_sync.model.change import Json
from catalog_sync.model.codec import to_bool
from catalog_sync.model.problem import ConfigError, Problem, listing
from catalog_sync.warehouses.bigquery.filters import Filters
from catalog_sync.warehouses.recipe import is_on, locate
from catalog_sync.yamlio.reader import Document

Hazard = tuple[tuple[Any, ...], str, str]  # the steps to the setting, what it does, and the fix

_ASPECTS = {"owner": "owners", "tag": "tags", "term": "terms", "domain": "the domain"}


def hazards(recipe: Json, publishes_lineage: bool) -> Iterator[Hazard]:
    config = recipe["source"].get("config") or {}
    for setting in ("capture_table_label_as_tag", "capture_view_label_as_tag"):
        if isinstance(config.get(setting), dict) or to_bool(config.get(setting)):
            yield ("source", "config", setting), f"`{setting}` replaces all tags of a labelled table.", "Turn it off."
    if config.get("domain"):
        message = "`domain` replaces the domain of every matching table."
        yield ("source", "config", "domain"), message, "Use `defaults` in datasets.yml instead."
    if publishes_lineage and not to_bool(config.get("incremental_lineage")):
        message = "It replaces the lineage of each table for which it finds any, declared edges too."
        yield ("source", "config", "incremental_lineage"), message, "Set `incremental_lineage: true`."
    transformers = recipe.get("transformers")
    if isinstance(transformers, list):
        yield from _transformer_hazards(transformers)


def _transformer_hazards(transformers: list[Any]) -> Iterator[Hazard]:
    for index, transformer in enumerate(transformers):
        settings = (transformer.get("config") or {}) if isinstance(transformer, dict) else None
        if not isinstance(settings, dict):
            yield ("transformers", index), "This is not a transformer.", "Give it `type`, and perhaps `config`."
            continue
        kind = str(transformer.get("type"))
        # What it writes is named last, or just before `from`.
        words = re.findall("|".join(_ASPECTS), kind.partition("_from_")[0])
        is_patch = str(settings.get("semantics")).upper() == "PATCH" and not to_bool(settings.get("replace_existing"))
        if words and "schema" not in kind and (not is_patch or "remove" in kind):
            fix = "Remove it." if "remove" in kind else "Give it `semantics: PATCH`, without `replace_existing`."
            yield ("transformers", index), f"The transformer `{kind}` replaces {_ASPECTS[words[-1]]}.", fix


def bigquery_differences(daily: Json, document: Document, template: Json, path: str) -> Iterator[Problem]:
    """Compare the settings that name, group or choose tables. `path` is the template's."""
    theirs = Filters(daily)
    ours = Filters(template)
    fix = "Give it the same value in both."
    for setting in _differing(_naming(daily), _naming(template)):
        message = f"`{setting}` differs from {path}, so the two can store a table or its columns differently."
        yield ConfigError("daily-recipe", message, fix, locate(document, setting)).problem
    settings = [theirs.pattern_in_force(setting) for setting in _differing(theirs.in_force(), ours.in_force())]
    for setting in dict.fromkeys(settings):
        message = f"`{setting}` differs from {path}, so one can take a table that the other leaves out."
        yield Problem("daily-recipe", message, fix, locate(document, setting), "warning")
    # With no project in common, the URNs differ, which is reported as an error.
    absent = sorted(set(ours.projects) - set(theirs.projects))
    if absent and set(ours.projects) & set(theirs.projects) and "$" not in "".join(theirs.projects):
        message = f"`project_ids` lacks {listing(absent)}, which {path} has."
        yield Problem("daily-recipe", message, "List it in both.", locate(document, "project_ids"), "warning")


def _naming(config: Json) -> Json:
    switches = {"convert_column_urns_to_lowercase": False, "enable_legacy_sharded_table_support": True}
    naming: Json = {}
    for switch, default in switches.items():
        has_variable = "$" in str(config.get(switch))
        naming[switch] = config[switch] if has_variable else is_on(config, switch, default)
    return naming | {"sharded_table_pattern": Filters(config).shard_pattern}


def _differing(daily: Json, template: Json) -> list[str]:
    """List the settings that differ. One with a variable that is not set here cannot be compared."""
    return [key for key in daily if daily[key] != template[key] and "${" not in f"{daily[key]}{template[key]}"]
