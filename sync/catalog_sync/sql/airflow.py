"""The variables and macros that Airflow gives every template."""

import json
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from typing import Any
from zoneinfo import ZoneInfo

from dateutil import parser, relativedelta

from catalog_sync.sql.missing import Missing
from catalog_sync.sql.moments import FORMATS, Moment, datetime_module
from catalog_sync.sql.sandbox import Sandbox, Values

_KNOWN_TO_THE_RUN = (
    *("dag", "task", "ti", "task_instance", "task_instance_key_str", "run_id", "conn", "conf", "test_mode"),
    *("inlets", "outlets", "inlet_events", "outlet_events", "triggering_asset_events", "triggering_dataset_events"),
    *("exception", "reason", "try_number", "task_reschedule_count", "map_index_template", "expanded_ti_count"),
)
_EARLIER_RUN = ("data_interval_start", "data_interval_end", "start_date", "end_date", "execution_date")
_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")


def airflow_values(sandbox: Sandbox, settings: Mapping[str, Any], moment: datetime) -> dict[str, Any]:
    """`settings` is the directory's `sql`."""
    now = Moment.fromtimestamp(moment.timestamp(), timezone.utc)
    before, after = now.subtract(days=1), now.add(days=1)
    days = {"": now, "prev_": before, "yesterday_": before, "next_": after, "tomorrow_": after}
    times = dict.fromkeys(("logical_date", "execution_date", "data_interval_start"), now) | {"data_interval_end": after}
    variables = {kind: Values(Missing("vars", f"var.{kind}"), settings.get("vars", {})) for kind in ("value", "json")}
    return {
        **{name: sandbox.unknown("run", name) for name in _KNOWN_TO_THE_RUN},
        **{name: function(now) for name, function in FORMATS.items()},
        **{prefix + name: FORMATS[name](day) for prefix, day in days.items() for name in ("ds", "ds_nodash")},
        **{f"prev_{name}_success": before for name in _EARLIER_RUN},
        **times,
        "prev_execution_date": before,
        "next_execution_date": after,
        "dag_run": Values(Missing("run", "dag_run"), times | dict.fromkeys(("run_after", "start_date"), after)),
        "macros": _macros(sandbox, moment),
        "params": Values(Missing("params", "params"), settings.get("params", {})),
        "var": variables,
        **settings.get("values", {}),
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
