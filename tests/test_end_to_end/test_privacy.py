"""Nothing leaves for a third party, and no secret is printed or saved."""

import os
import socket
import subprocess
import sys

import pytest

from project import everything_saved
from standins.gms import TOKEN, is_write, refusal
from standins.http import Reply, Service


def test_the_suites_own_guard_notices_a_look_up(outside_attempts):
    # The guard raises before anything is sent.
    with pytest.raises(ConnectionRefusedError):
        socket.getaddrinfo("guard-check.invalid", 443)
    assert outside_attempts.read_text() == "guard-check.invalid\n"
    outside_attempts.write_text("")


def test_a_new_process_with_telemetry_and_sentry_switched_on_reports_to_nobody(project, gms, bigquery, tmp_path):
    bigquery.add("shop.recent", {"id": "INTEGER"}, view="SELECT id FROM shop.orders")
    project.model("shop.recent", "Text")
    wanted = ("PATH", "PYTHONPATH", "OUTSIDE_ATTEMPTS", "NO_GCE_CHECK", "DATAHUB_", "GOOGLE_", "BIGQUERY_")
    environment = {name: value for name, value in os.environ.items() if name.startswith(wanted)}
    environment |= {"HOME": str(tmp_path), "DATAHUB_TELEMETRY_ENABLED": "true", "SENTRY_DSN": "http://a@127.0.0.1:1/1"}
    script = (
        "import os, sentry_sdk; from catalog_sync.cli import main\n"
        "try: main(['run'])\n"
        "finally:\n"
        "  from datahub.telemetry.telemetry import telemetry_instance as telemetry\n"
        "  print(telemetry.mp, sentry_sdk.is_initialized(), 'SENTRY_DSN' in os.environ)"
    )
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.endswith("None False True\n")


def test_the_pipeline_asks_nobody_for_the_latest_version(project, gms, bigquery, monkeypatch):
    # The guard on sockets can miss this: the SDK skips the check in a thread that has no event loop.
    asked = []
    monkeypatch.setattr("datahub.ingestion.run.pipeline.retrieve_version_stats", lambda **given: asked.append(given))
    bigquery.add("shop.orders", {"id": "INTEGER"})
    project.model("shop.orders")
    assert project.cli("run").json["tables"][0]["ingestion"] == "done"
    assert asked == []


def test_secrets_that_a_server_echoes_are_masked(project, gms, orders, monkeypatch):
    monkeypatch.setenv("DATAHUB_CI_KEY", "firewall-key-123")
    gms.faults.append(lambda request: refusal(500, str(request.headers)) if is_write(request) else None)
    project.model("shop.orders", "New")
    result = project.text("run", "--verbose")
    everything = result.stdout + result.stderr + everything_saved(project)
    assert "Bearer ***" in result.stdout
    assert TOKEN not in everything and "firewall-key-123" not in everything


def test_secrets_typed_into_the_template_work_and_are_not_rendered(
    project, gms, bigquery, orders, account, monkeypatch
):
    for name in ("GOOGLE_APPLICATION_CREDENTIALS", "DATAHUB_GMS_TOKEN"):
        monkeypatch.delenv(name)
    sink = {"token": TOKEN, "extra_headers": {"x-pass": "${PASS:-open-sesame}"}}
    project.template(sink=sink, credential={**account, "token_uri": f"{bigquery.url}/token"}, project_on_behalf="p")
    result = project.text("run", "--verbose")
    everything = result.stdout + result.stderr + everything_saved(project)
    assert result.code == 0
    assert project.saved("recipe.yml")["sink"]["config"]["token"] == "${DATAHUB_GMS_TOKEN}"
    assert not [s for s in (TOKEN, "open-sesame", account["private_key"].splitlines()[1]) if s in everything]


def test_a_redirect_does_not_carry_the_keys_elsewhere(project, gms, orders):
    elsewhere = Service()
    elsewhere.handle = lambda request: Reply(200, [])
    gms.faults.append(lambda request: Reply(307, "", {"Location": elsewhere.url}))
    project.cli("run", expect=3)
    elsewhere.close()
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    "sink",
    [
        {"server": "http://svc:31415926535@${HOST}"},
        {"server": "http://svc:a@31415926535@127.0.0.1:1"},
        {"server": "http://127.0.0.1:1/?user=svc&password=31415926535"},
        {"token": 31415926535},
        {"token": "31415926535${SUFFIX}"},
    ],
)
def test_no_spelling_of_a_secret_is_rendered(project, sink):
    project.template(sink=sink)
    project.model("shop.orders")
    project.cli("validate")
    project.cli("recipe")
    assert "31415926535" not in everything_saved(project)
