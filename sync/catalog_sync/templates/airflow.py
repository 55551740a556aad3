"""The variables and macros that Airflow gives every template."""

import json
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Any

from dateutil import parser, relativedelta

from catalog_sync.templates.missing import MissingValue
from catalog_sync.templates.moments import FORMATS, as_pendulum, time_zone
from catalog_sync.templates.sandbox import Sandbox, Values

_KNOWN_TO_THE_RUN = (
    *("dag", "task", "ti", "task_instance", "task_instance_key_str", "run_id", "conn", "conf", "test_mode"),
    *("inlets", "outlets", "inlet_events", "outlet_events", "triggering_asset_events", "triggering_dataset_events"),
    *("exception", "reason", "try_number", "task_reschedule_count", "map_index_template", "expanded_ti_count"),
)
# Each date's distance from the run's moment, in days: first those given as text, and then as pendulum's objects.
_DAYS_BY_PREFIX = {"prev_": -1, "yesterday_": -1, "next_": 1, "tomorrow_": 1}
_DAYS = {
    "logical_date": 0,
    "execution_date": 0,
    "data_interval_start": 0,
    "data_interval_end": 1,
    "next_execution_date": 1,
    "prev_execution_date": -1,
    "prev_data_interval_start_success": -1,
    "prev_data_interval_end_success": -1,
    "prev_start_date_success": -1,
    "prev_end_date_success": -1,
    "prev_execution_date_success": -1,
}
_DAYS_IN_DAG_RUN = {
    "logical_date": 0,
    "execution_date": 0,
    "data_interval_start": 0,
    "data_interval_end": 1,
    "run_after": 1,
    "start_date": 1,
}
_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")


def airflow_values(
    sandbox: Sandbox, settings: Mapping[str, Any], moment: datetime, is_used: Callable[[str], bool]
) -> dict[str, Any]:
    """Return the values for one rendering. `settings` is the directory's `sql`."""
    # Only what is used is made, since this runs for each moment of each model.
    values: dict[str, Any] = {name: sandbox.unknown("run", name) for name in _KNOWN_TO_THE_RUN if is_used(name)}
    values |= {name: text for name, text in _date_texts(moment).items() if is_used(name)}
    values |= {name: _days_after(moment, days) for name, days in _DAYS.items() if is_used(name)}
    if is_used("dag_run"):
        dates = {name: _days_after(moment, days) for name, days in _DAYS_IN_DAG_RUN.items()}
        values["dag_run"] = Values(MissingValue("run", "dag_run"), dates)
    if is_used("macros"):
        values["macros"] = _macros(sandbox, moment)
    if is_used("params"):
        values["params"] = Values(MissingValue("params", "params"), settings.get("params", {}))
    if is_used("var"):
        variables = settings.get("vars", {})
        values["var"] = {form: Values(MissingValue("vars", f"var.{form}"), variables) for form in ("value", "json")}
    values.update(settings.get("values", {}))
    return values


@lru_cache(16)
def _date_texts(moment: datetime) -> dict[str, str]:
    now = moment.astimezone(timezone.utc)
    texts = {name: to_text(now) for name, to_text in FORMATS.items()}
    for prefix, days in _DAYS_BY_PREFIX.items():
        for name in ("ds", "ds_nodash"):
            texts[prefix + name] = FORMATS[name](now + timedelta(days))
    return texts


@lru_cache(48)
def _days_after(moment: datetime, days: int) -> Any:
    return as_pendulum(moment).add(days=days)


def _macros(sandbox: Sandbox, moment: datetime) -> dict[str, Any]:
    def ds_format(ds: str, input_format: str, output_format: str) -> str:
        return datetime.strptime(str(ds), input_format).strftime(output_format)

    def parse(timestr: str, parserinfo: Any = None, default: datetime | None = None, **options: Any) -> Any:
        # Without a default, dateutil takes what the text leaves out from the real clock.
        today = datetime(moment.year, moment.month, moment.day)
        return parser.parse(timestr, parserinfo, default=default or today, **options)

    unknowable = ("time", "uuid", "random", "datetime_diff_for_humans", "ds_format_locale", "hive")
    return {
        **{name: sandbox.unknown("run", f"macros.{name}") for name in unknowable},
        "datetime": datetime,
        "timedelta": timedelta,
        "ds_add": lambda ds, days: f"{datetime.fromisoformat(str(ds)) + timedelta(days):%Y-%m-%d}",
        "ds_format": ds_format,
        "json": {"loads": json.loads, "dumps": json.dumps},
        "dateutil": {
            "relativedelta": {name: getattr(relativedelta, name) for name in ("relativedelta", *_WEEKDAYS)},
            "parser": {"parse": parse, "isoparse": parser.isoparse},
            "tz": {"gettz": time_zone, "tzutc": lambda: timezone.utc, "UTC": timezone.utc},
        },
    }
