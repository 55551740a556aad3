"""A template's dates do not reach the real clock, the environment, files, modules or shared state."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from importlib import resources
from inspect import isroutine
from pathlib import Path
from types import GeneratorType, ModuleType

import pendulum
import pytest
from jinja2 import Undefined

from catalog_sync.lineage.sql_files import render_file
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.templates import bounded
from catalog_sync.templates.airflow import airflow_values
from catalog_sync.templates.missing import marked_in
from catalog_sync.templates.moments import datetime_module
from catalog_sync.templates.sandbox import Sandbox
from catalog_sync.templates.unknown import Unknown

NOW = datetime(2024, 3, 15, 18, 30, tzinfo=timezone.utc)
PLAIN = (str, bytes, int, float, type(None), Unknown, Undefined)
CLOCKS = {"now", "utcnow", "today", "time", "time_ns"}
SETTERS = {"set_locale", "set_local_timezone", "week_starts_at", "week_ends_at", "travel", "travel_to", "freeze"}


def rendered(expression):
    (rendering,) = render_file(Path(), "a.sql", {}, "bigquery", [NOW], text=f"{{{{ {expression} }}}}")
    return rendering.texts[0]


def refusal(expression):
    with pytest.raises(NotUnderstood) as caught:
        rendered(expression)
    return str(caught.value)


@contextmanager
def forbidden_calls():
    """Collect the calls that read the clock or the environment, or that change what other templates share."""
    calls = []

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in (*CLOCKS, "clear_cache"):
            owner = function.__self__
            if owner is time or isinstance(owner, type):
                calls.append(function.__name__)
        elif event == "call" and (frame.f_code.co_name in SETTERS or frame.f_locals.get("self") is os.environ):
            calls.append(frame.f_code.co_name)

    sys.setprofile(watch)
    try:
        yield calls
    finally:
        sys.setprofile(None)


def reachable_from(sandbox, value):
    """List what a template gets in one step: by looping, by reading an attribute, or by calling."""
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, list | tuple):
        return list(enumerate(value))
    if isinstance(value, GeneratorType):
        with suppress(Exception):
            return [("first", next(value))]
    steps = []
    for name in dir(value):
        with suppress(Exception):
            steps.append((name, sandbox.getattr(value, name)))
        with suppress(Exception):
            steps.append((name, sandbox.getitem(value, name)))
    if callable(value):
        for arguments in (
            (),
            (None,),
            (1,),
            ("local",),
            ("day",),
            ("days",),
            ("10:00",),
            (NOW,),
            (NOW, None),
            (2024, 1, 1),
        ):
            with suppress(Exception):
                steps.append((f"call{arguments}", value(*arguments)))
    return steps


def test_nothing_that_a_template_can_reach_from_a_date_is_forbidden():
    sandbox = Sandbox(lambda name: None, {})
    values = airflow_values(sandbox, {}, NOW, lambda name: True)
    sandbox.use(values, NOW)
    waiting = [("airflow", values, None), ("dbt", datetime_module(), None)]
    seen, faults = set(), []
    while waiting:
        path, value, place = waiting.pop()
        if isinstance(value, ModuleType) or type(value).__name__ in ("Locale", "Formatter", "Traveller"):
            faults.append(f"{path} is {value!r}")
            continue
        if isinstance(value, PLAIN):
            continue
        # Each class is walked once, and so is each of its methods.
        if isinstance(value, type):
            key = ("class", value)
        elif isinstance(value, dict | list | tuple):
            key = path
        else:
            key = place if isroutine(value) else type(value)
        if key in seen:
            continue
        seen.add(key)
        with forbidden_calls() as calls:
            steps = reachable_from(sandbox, value)
        faults += [f"{path} calls {name}" for name in set(calls)]
        waiting += [(f"{path}.{name}", child, (key, name)) for name, child in steps]
    assert faults == []
    assert seen >= {pendulum.DateTime, pendulum.Date, pendulum.Time, pendulum.Interval, pendulum.Timezone}


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("logical_date.next(0).format('Do MMMM', locale='fr')", "18e mars"),
        ("(data_interval_end - data_interval_start).in_hours()", "24"),
        ("logical_date.first_of('quarter') | ds", "2024-01-01"),
        ("logical_date", "2024-03-15 18:30:00+00:00"),
    ],
)
def test_airflows_dates_are_pendulums(expression, text):
    assert rendered(expression) == text


@pytest.mark.parametrize(
    "expression",
    [
        "logical_date.now()",
        "logical_date['utcnow']()",
        "(logical_date | attr('today'))()",
        "([logical_date] | map(attribute='now') | first)('Europe/Paris')",
        "logical_date.date().today()",
        "logical_date.min.now()",
        "logical_date.subtract(days=2).diff().end",
        "macros.datetime.min.now()",
        "macros.datetime.now().date().today()",
        "macros.dateutil.parser.parse('10:00')",
    ],
)
def test_the_clock_stands_still(expression):
    assert rendered(f"({expression}) | ds") == "2024-03-15"


@pytest.mark.parametrize(
    "attribute", ["age", "is_past()", "date().is_future()", "time().diff_for_humans()", "tz.clear_cache()"]
)
def test_what_needs_the_real_clock_or_changes_shared_state_is_a_missing_value(attribute):
    assert [missing.source for missing in marked_in(rendered(f"logical_date.{attribute}"))] == ["unsupported"]


def test_the_local_time_zone_is_utc_on_any_machine(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    bounded._stop_workers()
    try:
        assert rendered("logical_date.in_timezone('local').hour") == "18"
        assert rendered("logical_date.astimezone().hour") == "18"
        assert rendered("macros.datetime.fromtimestamp(0).hour") == "0"
    finally:
        bounded._stop_workers()


ZONE_CALLS = [
    "logical_date.in_timezone({!r})",
    "logical_date.replace(tzinfo={!r})",
    "logical_date.now({!r})",
    "macros.dateutil.tz.gettz({!r})",
]


@pytest.mark.parametrize("call", ZONE_CALLS)
def test_a_time_zone_is_not_read_from_a_path_or_from_the_machines_link(call, tmp_path):
    zone = tmp_path / "zone"
    zone.write_bytes((resources.files("tzdata.zoneinfo") / "Japan").read_bytes())
    assert "ValueError" in refusal(call.format(str(zone)))
    assert "ValueError" in refusal(call.format(f"../../../../..{zone}"))
    assert "is not a time zone" in refusal(call.format("localtime"))


@pytest.mark.parametrize("call", ["logical_date.format('MMM', {!r})", "logical_date.diff().in_words(locale={!r})"])
def test_a_locale_is_not_looked_for_at_a_path(call, tmp_path):
    assert "is not a locale" in refusal(call.format(str(tmp_path)))
    assert "is not a locale" in refusal(call.format(".."))


def test_missing_arguments_of_a_date_do_not_make_branches():
    assert marked_in(rendered("logical_date.add(days=params.a).in_timezone(params.b) ~ logical_date.in_tz(params.c)"))


def test_pendulum_is_imported_only_for_a_template_that_uses_its_objects():
    script = f"""
import datetime, sys
from catalog_sync.templates.rendering import render_airflow
for text in ("{{{{ macros.ds_add(next_ds, params.days) }}}}", "{{{{ logical_date }}}}"):
    render_airflow(text, {{}}, [{NOW!r}], None)
    print("pendulum" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no timer of processor time")
def test_untimed_work_does_not_count_against_a_template():
    signal.setitimer(signal.ITIMER_PROF, 1000)
    try:
        with bounded.untimed():
            assert signal.getitimer(signal.ITIMER_PROF)[0] == 0
        assert signal.getitimer(signal.ITIMER_PROF)[0] > 999
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
