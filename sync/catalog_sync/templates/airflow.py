"""The variables and macros that Airflow gives every template."""

import json
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from dateutil import parser, relativedelta

from catalog_sync.templates.missing import Missing
from catalog_sync.templates.moments import FORMATS, Moment, datetime_module
from catalog_sync.templates.sandbox import Sandbox, Values

_KNOWN_TO_THE_RUN = (
    *("dag", "task", "ti", "task_instance", "task_instance_key_str", "run_id", "conn", "conf", "test_mode"),
    *("inlets", "outlets", "inlet_events", "outlet_events", "triggering_asset_events", "triggering_dataset_events"),
    *("exception", "reason", "try_number", "task_reschedule_count", "map_index_template", "expanded_ti_count"),
)
_NOW = ("logical_date", "execution_date", "data_interval_start")
_EARLIER_RUN = ("data_interval_start", "data_interval_end", "start_date", "end_date", "execution_date")
_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")


def airflow_values(
    sandbox: Sandbox, settings: Mapping[str, Any], moment: datetime, is_used: Callable[[str], bool]
) -> dict[str, Any]:
    """`settings` is the directory's `sql`. Only what is used is made, since this runs for each moment of each model."""
    dates = _dates(moment)
    run = {name: dates[name] for name in (*_NOW, "data_interval_end")}
    run |= dict.fromkeys(("run_after", "start_date"), dates["data_interval_end"])
    makers: dict[str, Callable[[], Any]] = {
        "dag_run": lambda: Values(Missing("run", "dag_run"), run),
        "macros": lambda: _macros(sandbox, moment),
        "params": lambda: Values(Missing("params", "params"), settings.get("params", {})),
        "var": lambda: {
            one: Values(Missing("vars", f"var.{one}"), settings.get("vars", {})) for one in ("value", "json")
        },
    }
    return {
        **{name: sandbox.unknown("run", name) for name in filter(is_used, _KNOWN_TO_THE_RUN)},
        **{name: dates[name] for name in filter(is_used, dates)},
        **{name: makers[name]() for name in filter(is_used, makers)},
        **settings.get("values", {}),
    }


@lru_cache(16)
def _dates(moment: datetime) -> dict[str, Any]:
    now = Moment.fromtimestamp(moment.timestamp(), timezone.utc)
    before, after = now.subtract(days=1), now.add(days=1)
    days = {"": now, "prev_": before, "yesterday_": before, "next_": after, "tomorrow_": after}
    return {
        **{name: function(now) for name, function in FORMATS.items()},
        **{prefix + name: FORMATS[name](day) for prefix, day in days.items() for name in ("ds", "ds_nodash")},
        **{f"prev_{name}_success": before for name in _EARLIER_RUN},
        **dict.fromkeys(_NOW, now),
        "data_interval_end": after,
        "prev_execution_date": before,
        "next_execution_date": after,
    }


def _macros(sandbox: Sandbox, moment: datetime) -> dict[str, Any]:
    def ds_format(ds: str, input_format: str, output_format: str) -> str:
        return datetime.strptime(str(ds), input_format).strftime(output_format)

    unknowable = ("time", "uuid", "random", "datetime_diff_for_humans", "ds_format_locale", "hive")
    return {
        **{name: sandbox.unknown("run", f"macros.{name}") for name in unknowable},
        "datetime": datetime_module(moment)["datetime"],
        "timedelta": timedelta,
        "ds_add": lambda ds, days: f"{datetime.fromisoformat(str(ds)) + timedelta(days):%Y-%m-%d}",
        "ds_format": ds_format,
        "json": {"loads": json.loads, "dumps": json.dumps},
        "dateutil": {
            "relativedelta": {name: getattr(relativedelta, name) for name in ("relativedelta", *_WEEKDAYS)},
            "parser": {"parse": parser.parse, "isoparse": parser.isoparse},
            "tz": {"gettz": lambda name: ZoneInfo(name), "tzutc": lambda: timezone.utc, "UTC": timezone.utc},
        },
    }
