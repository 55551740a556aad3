"""Conditional writes, verification, retries and refusals."""

import socket
import ssl
import time
from datetime import datetime, timedelta
from email.utils import formatdate
from ipaddress import ip_address

import pytest
import requests.certs

from catalog_sync.catalog import connection
from project import RECORD_ASPECT, tags, urn
from standins.gms import TOKEN, Gms, is_write, refusal
from standins.http import HANG_UP, Reply


def on_write(gms, action, times=1):
    """Run `action` as a write arrives. What it returns is the reply; None lets the server answer."""
    left = iter(range(times))
    gms.faults.append(lambda request: action(request) if is_write(request) and next(left, None) is not None else None)


@pytest.fixture
def five(project, gms, bigquery, set_up_once):
    """Five ingested tables, each with a new description waiting."""
    names = [f"shop.t{number}" for number in range(5)]

    def ingest():
        for name in names:
            bigquery.add(name, {"id": "INTEGER"})
            project.model(name)
        project.commit()
        project.cli("run")

    set_up_once(ingest)
    for name in names:
        project.model(name, "New")
    gms.written.clear()
    gms.requests.clear()
    return list(map(urn, names))


@pytest.mark.parametrize("edited_before", [False, True])
def test_an_edit_between_read_and_write_survives(project, gms, orders, edited_before):
    if edited_before:
        gms.edit_column(orders, "id", description="Earlier")
    on_write(gms, lambda _: gms.edit_column(orders, "note", description="Meanwhile", globalTags=tags("pii")))
    project.model("shop.orders", columns={"email": "Ours"})
    assert len(project.cli("run", "--base", "HEAD").changes()) == 1
    assert (gms.shown(orders)["note"], gms.shown(orders)["email"]) == ("Meanwhile", "Ours")


def test_a_daily_run_between_read_and_write_survives_ingestion(project, gms, bigquery, orders):
    def daily(_):
        schema = gms.get(orders, "schemaMetadata")
        schema["fields"][0]["globalTags"] = tags("policy")
        gms.put(orders, "schemaMetadata", schema)

    on_write(gms, daily)
    bigquery.add("shop.orders", {"id": "INTEGER", "total": "NUMERIC"})
    project.cli("run")
    assert [field.get("globalTags") for field in gms.fields(orders).values()] == [tags("policy"), tags()]


def test_the_report_has_the_text_that_was_really_replaced(project, gms, orders):
    on_write(gms, lambda _: gms.edit_column(orders, "email", description="Meanwhile"))
    project.model("shop.orders", columns={"email": "Ours"})
    assert [change["old"] for change in project.cli("run").changes()] == ["Meanwhile"]


def test_a_table_that_never_rests_does_not_hold_back_the_others(project, gms, five):
    edits = iter(range(1000))
    on_write(gms, lambda _: gms.put(five[2], "editableDatasetProperties", {"name": str(next(edits))}), times=1000)
    result = project.cli("run", "--base", "HEAD", expect=3)
    assert (result.rules, len(result.changes())) == (["catalog-conflict"], 4)
    assert [gms.description(table) for table in five] == ["New", "New", None, "New", "New"]


def test_a_server_without_versions_gets_no_writes(project, gms, bigquery, orders):
    gms.gives_versions = False
    bigquery.add("fresh.table", {"id": "INTEGER"})
    for path in (project.model("shop.orders", "New"), project.model("fresh.table", "New")):
        for command in ("plan", "run"):
            assert project.cli(command, path, expect=3).rules == ["catalog-unversioned"]
    assert not any(map(is_write, gms.requests))


def test_rows_from_before_versions_are_written_as_version_one(project, gms, orders):
    gms.put(orders, "editableDatasetProperties", {"description": "From 2022"})
    gms.versions |= {key: None for key in gms.versions if key[0] == orders}
    project.model("shop.orders", "New")
    project.cli("run", "--base", "HEAD")
    (write,) = filter(is_write, gms.requests)
    assert (write.json["proposals"][0]["headers"], write.json["async"]) == ({"If-Version-Match": "1"}, "false")
    assert gms.description(orders) == "New"


def test_a_200_that_stored_nothing_is_a_failure(project, gms, five):
    gms.dropped.add(five[1])
    result = project.cli("run", "--base", "HEAD", expect=3)
    assert result.rules == ["catalog-not-stored"]
    assert (result.outcomes["t1"], len(result.changes())) == ("failed", 4)


@pytest.mark.parametrize(
    "refused",
    [refusal(403, "No"), refusal(422, "No"), refusal(500, "No"), Reply(403, "<html>"), Reply(504, "<html>"), HANG_UP],
)
def test_a_refused_batch_is_split_until_the_bad_table_is_alone(project, gms, five, refused):
    on_write(gms, lambda request: refused if b"shop.t3" in request.body else None, times=1000)
    result = project.cli("run", "--base", "HEAD", expect=3)
    assert [problem["subject"] for problem in result.json["problems"]] == ["my-project.shop.t3"]
    assert [gms.description(table) for table in five] == ["New", "New", "New", None, "New"]
    assert len([line for line in project.journal() if line["aspect"] == "editableDatasetProperties"]) == 5
    gms.faults.clear()
    project.commit()
    assert project.cli("run", "--catch-up").outcomes["t3"] == "changed"


def test_a_table_that_may_not_be_read_does_not_hold_back_the_others(project, gms, five):
    gms.faults.append(lambda request: Reply(403, {"error": "Unauthorized"}) if b"shop.t0" in request.body else None)
    assert list(project.cli("run", "--base", "HEAD", expect=3).outcomes.values()) == ["failed", *["changed"] * 4]


def test_a_table_whose_ingestion_is_refused_is_not_published(project, gms, bigquery):
    for name in ("shop.a", "shop.b"):
        bigquery.add(name, {"id": "INTEGER"})
        project.model(name, "Text")
    gms.read_only.add(urn("shop.a"))
    assert project.cli("run", expect=3).rules == ["catalog-denied"]
    assert gms.datasets() == {urn("shop.b")}


@pytest.mark.slow
def test_batches_stay_under_the_servers_size_limit(project, gms, five):
    for number in range(5):
        project.model(f"shop.t{number}", "x" * 4_000_000)
    project.cli("run", "--base", "HEAD")
    assert max(len(request.body) for request in gms.requests) < 16_000_000
    assert {len(gms.description(table)) for table in five} == {4_000_000}


def test_a_reply_lost_after_the_commit_is_one_change(project, gms, orders):
    on_write(gms, lambda request: gms.handle(request) and HANG_UP)
    project.model("shop.orders", "New")
    assert len(project.cli("run", "--base", "HEAD").changes()) == 1
    assert gms.written == [(orders, "editableDatasetProperties"), (orders, RECORD_ASPECT)]


@pytest.fixture
def clock(monkeypatch):
    """The connection's waits, which pass in no time."""

    class Clock:
        waits = []  # noqa: RUF012
        sleep = waits.append

        def monotonic(self):
            return sum(self.waits)

    monkeypatch.setattr(connection, "time", Clock())
    monkeypatch.setattr(connection, "FIRST_WAIT", 0.5)
    return Clock.waits


def test_retries_back_off_and_obey_retry_after(project, gms, orders, clock):
    replies = iter([Reply(503, "<html>"), Reply(502, "<html>"), Reply(429, headers={"Retry-After": 7}), HANG_UP])
    on_write(gms, lambda _: next(replies), times=4)
    project.model("shop.orders", "New")
    project.cli("run", "--base", "HEAD")
    assert (clock, gms.description(orders)) == ([0.5, 1, 7, 4], "New")


def test_retry_after_may_be_a_date(project, gms, orders, clock):
    on_write(gms, lambda _: Reply(429, headers={"Retry-After": formatdate(time.time() + 40, usegmt=True)}))
    project.cli("run", project.model("shop.orders", "New"))
    assert 10 < sum(clock) <= 40


def test_a_dead_server_is_waited_for_once_and_under_a_minute(project, gms, five, clock):
    gms.faults.append(lambda _: Reply(429, headers={"Retry-After": 20}))
    result = project.cli("run", expect=3)
    assert sum(clock) == 40
    assert result.json["stages"] == {"validate": "done", "recipe": "done", "ingest": "failed"}
    assert set(result.outcomes.values()) == {"unfinished"}


def test_a_server_that_accepts_and_never_answers_is_given_up_on(project, orders, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("DATAHUB_GMS_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert "timed out" in project.cli("run", expect=3).problem("catalog-unreachable")["message"]


def test_the_sinks_timeout_and_retries_apply(project, gms, orders):
    project.template(sink={"timeout_sec": 0.05, "retry_max_times": 1})
    gms.faults.append(lambda _: time.sleep(0.3) or HANG_UP)
    project.cli("run", expect=3)
    assert len(gms.requests) == 2


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (Reply(401, "<html>"), "DATAHUB_GMS_TOKEN"),
        (Reply(403, "<html>"), "DATAHUB_CI_KEY"),
        (Reply(200, "<html>Sign in</html>"), "firewall"),
        (Reply(200, {"ok": True}), "address of GMS"),
        (Reply(404, "<html>"), "/api/gms"),
        (Reply(302, "", {"Location": "/elsewhere"}), "address"),
    ],
)
def test_whatever_stands_in_the_way_is_named_at_the_first_request(project, gms, five, reply, advice):
    gms.faults.append(lambda _: reply)
    (problem,) = project.cli("run", expect=3).json["problems"]
    assert advice in problem["fix"]
    assert len(gms.requests) == 1


def test_every_request_carries_the_firewall_key_and_the_token_may_be_unset(project, gms, bigquery, monkeypatch):
    gms.token, gms.ci_key = None, "key-for-the-firewall"
    monkeypatch.delenv("DATAHUB_GMS_TOKEN")
    monkeypatch.setenv("DATAHUB_CI_KEY", f"{gms.ci_key}\n")
    project.template(sink={"extra_headers": {"x-team": "data"}})
    bigquery.add("shop.orders", {"id": "INTEGER"})
    project.cli("run", project.model("shop.orders", "Text"))
    project.cli("show", "orders")
    sent = {tuple(map(r.headers.get, ("x-datahub-ci-key", "x-team", "authorization"))) for r in gms.requests}
    assert sent == {(gms.ci_key, "data", None)}


def test_the_sinks_own_token_provider_is_used(project, gms, orders, monkeypatch):
    monkeypatch.delenv("DATAHUB_GMS_TOKEN")
    project.template(sink={"auth": {"type": "static", "config": {"token": TOKEN}}})
    assert project.cli("show", "orders").json["urn"] == orders


def test_a_failed_search_for_twins_is_a_warning(project, gms, bigquery):
    gms.faults.append(lambda request: Reply(200, {"errors": ["No index"]}) if "graphql" in request.path else None)
    bigquery.add("shop.orders", {"id": "INTEGER"})
    assert project.cli("run", project.model("shop.orders")).rules == ["twin-search", "tests-not-retired"]


def test_a_private_authority_is_trusted_only_through_the_sink(project, tmp_path, monkeypatch):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test"), datetime.now()
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(2), now + timedelta(2))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem, file = serialization.Encoding.PEM, tmp_path / "authority.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(file)
    gms = Gms(tls)
    monkeypatch.setenv("DATAHUB_GMS_URL", gms.url)
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", TOKEN)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", requests.certs.where())

    assert "ca_certificate_path" in project.cli("show", "a.b", expect=3).json["problems"][0]["fix"]
    project.template(sink={"ca_certificate_path": str(file)})
    assert project.cli("show", "a.b", expect=1).rules == ["not-in-catalog"]
    gms.close()


def test_an_edit_just_after_our_write_stands(project, gms, orders):
    gms.edit_column(orders, "email", description="Original")
    on_write(gms, lambda request: (gms.handle(request), gms.edit_column(orders, "email", description="Later"))[0])
    result = project.cli("run", project.model("shop.orders", columns={"email": "Ours"}))
    assert (result.outcomes, gms.shown(orders)["email"]) == ({"orders": "drift"}, "Later")
    assert [(change["old"], change["new"]) for change in result.changes()] == [("Original", "Ours")]


def test_our_text_is_restored_when_the_ui_writes_back_what_it_had_read(project, gms, orders):
    def stale_save(request):
        as_read = gms.get(orders, "editableSchemaMetadata")
        reply = gms.handle(request)
        gms.put(orders, "editableSchemaMetadata", as_read)
        gms.edit_column(orders, "note", description="Theirs")
        return reply

    gms.edit_column(orders, "email", description="Original")
    on_write(gms, stale_save)
    assert len(project.cli("run", project.model("shop.orders", columns={"email": "Ours"})).changes()) == 1
    assert (gms.shown(orders)["email"], gms.shown(orders)["note"]) == ("Ours", "Theirs")


def test_a_column_that_the_daily_run_stored_after_our_extraction_stays(project, gms, bigquery, orders):
    def daily(_):
        schema = gms.get(orders, "schemaMetadata")
        schema["fields"].append({**schema["fields"][0], "fieldPath": "newer"})
        gms.put(orders, "schemaMetadata", schema)

    on_write(gms, daily)
    bigquery.add("shop.orders", {"id": "INTEGER"})
    project.cli("run")
    assert list(gms.fields(orders)) == ["id", "newer"]


def test_a_new_table_waits_for_its_container(project, gms, bigquery):
    bigquery.add("shop.orders", {"id": "INTEGER"})
    project.model("shop.orders")
    on_write(gms, lambda request: refusal(500, "No") if b"containerProperties" in request.body else None, times=1000)
    assert project.cli("run", expect=3).outcomes == {"orders": "failed"}
    gms.faults.clear()
    project.cli("run", "--catch-up")
    assert gms.get(gms.get(urn("shop.orders"), "container")["container"], "containerProperties")["name"] == "shop"


def test_a_server_that_drops_every_write_is_given_up_on(project, gms, bigquery):
    for number in range(30):
        gms.put(urn(f"shop.t{number}"), "schemaMetadata", {"fields": []})
        project.model(f"shop.t{number}", "Text")
    on_write(gms, lambda _: Reply(504, "<html>"), times=1000)
    assert project.cli("run", "--catch-up", expect=3).json["stages"]["publish"] == "failed"
    assert sum(map(is_write, gms.requests)) == 6, "one write with its retries, and one empty one"


@pytest.mark.parametrize(("hangs", "written"), [(b"shop.t", 0), (b"shop.t00", 29)])
def test_writes_that_hang_are_given_up_on_unless_others_get_through(project, gms, bigquery, clock, hangs, written):
    for number in range(30):
        gms.put(urn(f"shop.t{number:02}"), "schemaMetadata", {"fields": []})
        project.model(f"shop.t{number:02}", "Text")
    on_write(gms, lambda request: (clock.append(30) or HANG_UP) if hangs in request.body else None, times=1000)
    result = project.cli("run", "--catch-up", expect=3)
    assert len({table for table, _ in gms.written}) == len(result.changes()) == written
    assert written or sum(clock) < 150


def test_a_command_that_goes_table_by_table_waits_for_a_dead_server_once(project, gms, bigquery, five, clock):
    for number in range(5):
        bigquery.data.database.execute(f"CREATE SCHEMA IF NOT EXISTS shop; CREATE TABLE shop.t{number} (id INT)")
        project.model(f"shop.t{number}", columns={"id": {"tests": ["unique"]}})
    gms.faults.append(lambda _: Reply(503, "<html>"))
    results = project.cli("test", expect=3).json["results"]
    assert ([test["recorded"] for test in results], len(gms.requests)) == ([False] * 5, 5)


@pytest.mark.parametrize(
    ("sink", "code"),
    [
        ({"timeout_sec": -1}, 2),
        ({"auth": {"type": "nonesuch"}}, 2),
        ({"auth": {"type": "k8s_oidc", "config": {"token_file": "absent"}}}, 3),
    ],
)
def test_a_sink_that_cannot_work_is_no_bug(project, gms, sink, code):
    project.template(sink=sink)
    assert project.cli("show", "a.b", expect=code).rules == ["recipe" if code == 2 else "catalog-denied"]
