"""Owners, tags, terms, links and single values, through the command and the HTTP stand-ins."""

import json
from copy import deepcopy

import pytest
from datahub.emitter.aspect import ASPECT_MAP
from datahub.emitter.serialization_helper import post_json_transform

from daily_run import datahub_ingest
from project import RECORD_ASPECT, TEMPLATE, tags, terms, urn
from standins.gms import is_write
from standins.http import Reply

STAMP = {"time": 1, "actor": "urn:li:corpuser:steward"}
ABC = ["a", "b", "c"]


def link(name):
    return {"url": f"https://example.com/{name}", "label": name}


# For each list: the sidecar's item, the aspect with its list, and what the UI stores for `c`.
LISTS = {
    "tags": (str, "globalTags", "tags", tags("c")),
    "terms": (str, "glossaryTerms", "terms", terms("c")),
    "owners": (str, "ownership", "owners", {"owners": [{"owner": "urn:li:corpGroup:c", "type": "TECHNICAL_OWNER"}]}),
    "links": (
        link,
        "institutionalMemory",
        "elements",
        {"elements": [{"url": link("c")["url"], "description": "c", "createStamp": STAMP}]},
    ),
}


@pytest.fixture
def orders(project, gms, orders, set_up_once):
    def declare_vocabulary():
        project.config(vocabulary=dict.fromkeys(("tags", "terms", "groups", "domains", "properties"), ABC))
        project.commit()
        project.cli("run", "--base", "HEAD")

    set_up_once(declare_vocabulary)
    return orders


@pytest.fixture
def sync(project, gms):
    """Commits a change, runs it, and checks that a second run writes nothing."""

    def sync(**sidecar):
        project.model("shop.orders", **sidecar)
        project.commit()
        result = project.cli("run", "--base", "HEAD~")
        gms.written.clear()
        project.cli("run", "--catch-up")
        assert gms.written == []
        return result

    return sync


def survives_a_full_ingestion(project, gms):
    ours = {key: value for key, value in deepcopy(gms.aspects).items() if key[1] not in ("schemaMetadata", "status")}
    project.template(table_pattern={"allow": [".*"]})
    datahub_ingest(TEMPLATE).raise_from_status()
    assert (urn("shop.orders"), "schemaMetadata") in gms.written
    assert {key: gms.aspects[key] for key in ours} == ours


@pytest.mark.parametrize("place", [*LISTS, "column tags", "column terms"])
def test_a_list_adds_its_values_and_removes_only_ours(project, gms, orders, sync, place):
    key = place.removeprefix("column ")
    item, aspect, field, from_ui = LISTS[key]

    def publish(*names):
        listed = {key: list(map(item, names))}
        return sync(**listed) if key == place else sync(columns={"billing.city": listed})

    path = gms.fields(orders)["billing.city"]["fieldPath"]

    def stored():
        return (gms.get(orders, aspect) if key == place else gms.entries(orders)[path][aspect])[field]

    def names():
        return "".join(next(iter(entry.values()))[-1] for entry in stored())

    if key == place:
        gms.put(orders, aspect, from_ui)
    else:
        gms.edit_column(orders, path, **{aspect: from_ui})
    publish("a")
    assert names() == "ca" and "urn:li:corpuser:catalog-sync" in json.dumps(stored()[1])
    assert [change["action"] for change in publish("b").changes()] == ["remove", "add"]
    survives_a_full_ingestion(project, gms)
    assert sync().problem("value-kept")["fix"].startswith(f"To remove it, write `{key}: []`")
    assert names() == "cb"
    publish()
    assert stored() == from_ui[field]


@pytest.mark.parametrize("key", LISTS)
def test_somebody_elses_value_goes_only_when_the_change_takes_it_off_the_list(project, gms, orders, sync, key):
    item, aspect, field, from_ui = LISTS[key]
    gms.put(orders, aspect, from_ui)
    sync(**{key: [item("a"), item("c")]})
    assert gms.get(orders, aspect)[field][0] == from_ui[field][0]

    project.model("shop.orders", **{key: []})
    assert len(project.cli("plan").changes()) == 1
    rows = project.text("plan", "--base", "HEAD").stdout.split("! remove")[1:]
    assert ["by steward" in " ".join(row.split()) for row in rows] == [True]
    sync(**{key: []})
    assert gms.get(orders, aspect)[field] == []


def test_an_owner_is_a_person_or_group_with_a_type(gms, orders, sync):
    gms.put("urn:li:corpuser:u1", "corpUserEditableInfo", {"email": "steward@example.com"})
    gms.put("urn:li:ownershipType:77", "ownershipTypeInfo", {"name": "Data architect"})
    sync(owners=["a", {"id": "user:steward@example.com", "type": "data_steward"}])
    sync(owners=[{"id": "group:a", "type": "Data architect"}, {"id": "urn:li:corpuser:u1", "type": "DATA_STEWARD"}])
    assert [(owner["owner"], owner["type"], owner["typeUrn"]) for owner in gms.get(orders, "ownership")["owners"]] == [
        ("urn:li:corpuser:u1", "DATA_STEWARD", "urn:li:ownershipType:__system__data_steward"),
        ("urn:li:corpGroup:a", "CUSTOM", "urn:li:ownershipType:77"),
    ]


def test_our_links_label_follows_the_sidecar_until_somebody_edits_it(gms, orders, sync):
    for label in ("One", "Two"):
        sync(links=[{**link("a"), "label": label}])
    (stored,) = gms.get(orders, "institutionalMemory")["elements"]
    assert stored["description"] == "Two"
    gms.put(orders, "institutionalMemory", {"elements": [{**stored, "description": "Theirs", "updateStamp": STAMP}]})
    assert sync(links=[{**link("a"), "label": "Three"}]).changes() == []


def assignment(name, text):
    return {"properties": [{"propertyUrn": f"urn:li:structuredProperty:{name}", "values": [{"string": text}]}]}


# For each single value: the sidecar's keys, the aspect, and how it holds a value.
SINGLES = {
    "domain": (lambda x: {"domain": x}, "domains", lambda x: {"domains": [f"urn:li:domain:{x}"]}),
    "classification": (
        lambda x: {"classification": x},
        "structuredProperties",
        lambda x: assignment("classification", x),
    ),
    "property": (lambda x: {"properties": {"a": x}}, "structuredProperties", lambda x: assignment("a", x)),
    "note": (
        lambda x: {"deprecated": {"note": x}},
        "deprecation",
        lambda x: {"deprecated": True, "note": x, "actor": STAMP["actor"]},
    ),
}


@pytest.mark.parametrize("name", SINGLES)
def test_a_single_value_behaves_like_a_description(project, gms, orders, sync, name):
    keys, aspect, holding = SINGLES[name]

    def now():
        shown = project.cli("show", "orders").json["details"]
        return next((shown[key][0][-1] for key in ("domain", "properties", "deprecated") if key in shown), None)

    sync(**keys("a"))
    assert now() == "a"
    project.model("shop.orders", **keys("b"))
    project.commit()
    project.cli("run", "--catch-up")
    assert now() == "b"
    survives_a_full_ingestion(project, gms)

    gms.put(orders, aspect, holding("c"))
    assert (project.cli("run", "--catch-up").outcomes, now()) == ({"orders": "drift"}, "c")
    assert "value-kept" in sync().rules and now() == "c"
    (change,) = sync(**keys("a")).changes()
    assert (change["destructive"], change["edit"]["who"], now()) == (True, "steward", "a")
    assert [change["action"] for change in sync(**keys("")).changes()] == ["clear"]
    assert now() == ("s" if name == "note" else None)  # still deprecated: "yes"


def test_deprecation_keeps_what_it_does_not_write(project, gms, bigquery, orders, sync):
    assert sync(deprecated=False).changes() == []
    gms.put(
        orders, "deprecation", {"deprecated": False, "note": "Theirs", "actor": STAMP["actor"], "decommissionTime": 9}
    )
    sync(deprecated=True)
    ours = {"deprecated": True, "note": "Theirs", "actor": "urn:li:corpuser:catalog-sync", "decommissionTime": 9}
    assert gms.get(orders, "deprecation") == ours

    project.model("shop.orders_v2")
    assert sync(deprecated={"replacement": "shop.orders_v2"}).outcomes == {"orders": "pending", "orders_v2": "pending"}
    bigquery.add("shop.orders_v2", {"id": "INTEGER"})
    project.cli("run", "--catch-up")
    assert gms.get(orders, "deprecation") == {**ours, "replacement": urn("shop.orders_v2")}
    sync(deprecated={"replacement": ""})
    sync(deprecated=False)
    assert gms.get(orders, "deprecation") == {**ours, "deprecated": False}


def test_properties_are_typed_and_others_stay(project, gms, orders, sync):
    declared = [
        {"name": "days", "type": "number"},
        {"name": "tier", "values": ["gold"]},
        {"name": "since", "type": "date"},
    ]
    project.config(vocabulary={"properties": declared})
    gms.put(orders, "structuredProperties", assignment("c", "Theirs"))
    sync(properties={"days": "30.0", "tier": "gold", "since": "2024-01-01"})
    values = [assignment["values"] for assignment in gms.get(orders, "structuredProperties")["properties"]]
    assert values == [[{"string": "Theirs"}], [{"double": 30}], [{"string": "gold"}], [{"string": "2024-01-01"}]]
    project.model("shop.orders", properties={"days": "soon", "tier": "gld", "since": "today", "DAYS": "1"})
    assert project.cli("plan", expect=1).rules == ["invalid-value"] * 3 + ["duplicate-key"]


def test_clears_of_any_single_value_count_towards_max_clears(project, gms, orders, sync):
    sync(domain="a", classification="public")
    project.config(max_clears=1)
    assert project.cli("run", project.model("shop.orders", domain="", classification=""), expect=1).outcomes == {
        "orders": "held"
    }
    assert gms.written == []


@pytest.mark.parametrize("server", ["trimmed", "refused"])
def test_on_a_server_that_drops_the_mark_the_record_tells_our_entries(project, gms, orders, sync, server):
    gms.attribution = server
    gms.put(orders, "globalTags", tags("c"))
    assert sync(tags=["a", "b", "c"], description="Text", classification="public").rules == []
    for names in ("ca", "cab"):  # somebody removes one of ours, and adds it as their own
        gms.put(orders, "globalTags", tags(*names))
    project.cli("run", project.model("shop.orders", tags=[]))
    assert (gms.get(orders, "globalTags"), gms.description(orders)) == (tags("c", "b"), "Text")


def test_a_tag_added_in_the_ui_during_the_write_survives(gms, orders, sync):
    gms.faults.append(
        lambda request: is_write(request) and (gms.faults.clear() or gms.put(orders, "globalTags", tags("c")))
    )
    sync(tags=["a"])
    assert [tag["tag"][-1] for tag in gms.get(orders, "globalTags")["tags"]] == ["c", "a"]


def test_references_resolve_by_urn_id_or_display_name(gms, orders, sync):
    gms.put("urn:li:glossaryTerm:9f1", "glossaryTermInfo", {"name": "Net Revenue"})
    gms.put("urn:li:tag:from-ingestion", "tagKey", {"name": "from-ingestion"})
    result = sync(terms=["urn:li:glossaryTerm:a", "b", "net revenue"], tags=["from-ingestion"])
    assert [change["new"] for change in result.changes("term")] == ["a", "b", "9f1, named Net Revenue"]
    assert [term["urn"].split(":")[-1] for term in gms.get(orders, "glossaryTerms")["terms"]] == ["a", "b", "9f1"]
    assert sync(terms=["a", "B", "9f1"], tags=["from-ingestion"]).changes() == []


def test_a_display_name_is_found_among_more_than_one_search_returns(gms, orders, sync):
    for number in range(2001):
        gms.put(f"urn:li:domain:{number:04}", "domainProperties", {"name": f"Team {number}"})
    sync(domain="Team 2000")
    assert gms.get(orders, "domains")["domains"] == ["urn:li:domain:2000"]


@pytest.mark.parametrize(
    ("keys", "rule", "advice"),
    [
        ({"terms": ["Revenu"]}, "unknown-reference", "Did you mean `Revenue`?"),
        ({"terms": ["Revenue"]}, "ambiguous-reference", "URN"),
        ({"terms": ["urn:li:tag:a"]}, "unknown-reference", "URN"),
        ({"tags": ["retired"]}, "deleted-reference", "Restore"),
        ({"domain": "nowhere"}, "unknown-reference", "vocabulary.domains"),
        ({"owners": ["user:nobody"]}, "unknown-reference", "Check"),
        ({"owners": [{"id": "a", "type": "steward"}]}, "unknown-reference", "`data_steward`"),
        ({"owners": ["oncall@example.com"]}, "unknown-reference", "`user:oncall@example.com`"),
        ({"properties": {"zzz": "1"}}, "unknown-reference", "vocabulary.properties"),
        ({"deprecated": {"replacement": "shop.nothing"}}, "unknown-reference", "Check"),
    ],
)
def test_a_dead_reference_fails_its_table_alone(project, gms, bigquery, orders, keys, rule, advice):
    for number in (1, 2):
        gms.put(f"urn:li:glossaryTerm:{number}", "glossaryTermInfo", {"name": "Revenue"})
    gms.put("urn:li:tag:retired", "status", {"removed": True})
    bigquery.add("shop.fine", {"id": "INTEGER"})
    project.model("shop.fine", "Text")
    project.model("shop.orders", "Text", **keys)
    result = project.cli("run", expect=1)
    assert advice in result.problem(rule)["fix"] and result.problem(rule)["location"]["line"] in (6, 7)
    assert (result.outcomes, gms.description(orders)) == ({"fine": "changed", "orders": "failed"}, None)
    assert project.cli("run", "--catch-up").outcomes["orders"] == "skipped"


def test_the_vocabulary_is_created_once_and_never_doubles_or_changes_what_is_there(project, gms, orders):
    gms.put("urn:li:domain:3c9e", "domainProperties", {"name": "Sales", "description": "Theirs"})
    gms.put("urn:li:tag:retired", "status", {"removed": True})
    gms.written.clear()
    declared = {"domains": [{"name": "Sales", "description": "Ours"}], "tags": ["retired"], "terms": ["Revenue (net)"]}
    project.config(vocabulary=declared)
    project.model("shop.orders", terms=["Revenue (net)"])
    assert [change["new"] for change in project.cli("plan").json["other_changes"]] == ["Revenue (net)"]
    assert gms.written == []
    for _ in range(2):
        project.cli("run")
    term = "urn:li:glossaryTerm:Revenue %28net%29"
    assert gms.written == [(term, "glossaryTermInfo"), (orders, "glossaryTerms"), (orders, RECORD_ASPECT)]


def test_a_failed_search_creates_nothing_and_is_no_unknown_name(project, gms, orders):
    gms.faults.append(lambda request: Reply(200, {"errors": ["No index"]}) if "graphql" in request.path else None)
    gms.written.clear()
    project.config(vocabulary={"domains": ["Sales"]})
    assert "search failed" in project.cli("run", "--base", "HEAD", expect=3).json["problems"][0]["message"]
    project.model("shop.orders", domain="Sales")
    project.cli("run", "--catch-up", expect=3)
    assert gms.written == []


def test_defaults_fill_in_and_add_and_the_innermost_wins(project, gms, bigquery, orders):
    inner = {"path": "dw1/crm", "defaults": {"project_id": "other", "tags": ["b"]}}
    outer = {"path": "dw1", "defaults": {"dataset_id": "crm", "tags": ["a"]}}
    project.config(directories=[inner, outer], defaults={"project_id": "my-project", "owners": ["a"], "domain": "a"})
    project.template(project_ids=["my-project", "other"])
    bigquery.add("other.crm.leads", {"id": "INTEGER"})
    project.write(
        "dags/sql/dw1/crm/leads.yml", "{version: 1, table: {name: leads, external: true, tags: [c], domain: b}}"
    )
    for stage in ("validate", "ingest", "publish"):
        project.cli(stage)
    for name, labels, domain in (("leads", "bc", "b"), ("orders", "a", "a")):
        shown = project.cli("show", name).json
        assert shown["table"]["tags"] == [f"urn:li:tag:{label}" for label in labels]
        assert shown["details"] == {"owners": ["group:a (technical_owner)"], "domain": [domain]}


def test_a_default_replaces_an_earlier_default_and_nobody_elses_value(project, gms, orders):
    def default(domain, labels):
        project.config(defaults={"domain": domain, "tags": labels}, on_drift="overwrite")
        assert project.cli("run", "--base", "HEAD").rules == []
        project.commit()
        return gms.get(orders, "domains")["domains"], [tag["tag"][-1] for tag in gms.get(orders, "globalTags")["tags"]]

    gms.put(orders, "globalTags", tags("c"))
    default("a", ["a", "c"])
    assert default("b", ["b"]) == (["urn:li:domain:b"], ["c", "b"])
    for theirs in (["urn:li:domain:c"], []):
        gms.put(orders, "domains", {"domains": theirs})
        assert default("a", [])[0] == theirs
        project.cli("run")
        assert gms.get(orders, "domains")["domains"] == theirs


def test_the_events_file_is_what_a_run_writes_and_datahubs_file_source_takes_it(project, gms, bigquery, orders):
    project.config(vocabulary={key: ["new"] for key in ("tags", "terms", "groups", "domains", "properties")})
    bigquery.add("fresh.view", {"a": {"b": "STRING"}}, view="SELECT billing AS a FROM shop.orders")
    keys = {key: ["new"] for key in ("owners", "tags", "terms")} | {"links": [link("a")], "domain": "new"}
    keys |= {"classification": "public", "properties": {"new": "x"}, "deprecated": {"replacement": "shop.orders"}}
    project.model("fresh.view", "Text", {"a.b": {"tags": ["new"], "terms": ["new"]}}, **keys)
    gms.written.clear()
    project.cli("plan", "--events", "events.json")
    events = json.loads((project.root / "events.json").read_text())
    assert gms.written == [] and len(events) > 25
    for event in events:
        assert ASPECT_MAP[event["aspectName"]].from_obj(post_json_transform(event["aspect"]["json"])).validate()

    sink = "{type: datahub-rest, config: {mode: SYNC, server: '${DATAHUB_GMS_URL}', token: '${DATAHUB_GMS_TOKEN}'}}"
    datahub_ingest(
        project.write("file.yml", f"source: {{type: file, config: {{path: events.json}}}}\nsink: {sink}")
    ).raise_from_status()
    gms.written.clear()
    assert (project.cli("run").changes(), gms.written) == ([], [])

    project.model("shop.orders", tags=["unknown"])
    project.cli("plan", "--events", "events.json", expect=1)
    assert (project.root / "events.json").read_text() == "[]\n"


def test_catch_up_leaves_a_stewards_choice_although_git_once_held_it(project, gms, orders, sync):
    sync(deprecated=True, classification="restricted")
    sync(deprecated=False, classification="internal")
    (ours,) = gms.get(orders, "structuredProperties")["properties"]
    edited = {**ours, "values": [{"string": "restricted"}], "lastModified": STAMP}
    gms.put(orders, "structuredProperties", {"properties": [edited]})
    gms.put(orders, "deprecation", {"deprecated": True, "note": "Bad data", "actor": STAMP["actor"]})
    assert (project.cli("run", "--catch-up").rules, gms.written) == (["drift", "drift"], [])


def test_catch_up_does_not_put_a_note_on_a_reversed_deprecation(project, gms, orders, sync):
    sync(deprecated={"note": "Old"})
    gms.put(orders, "deprecation", {"deprecated": False, "note": "", "actor": STAMP["actor"]})
    assert (project.cli("run", "--catch-up").rules, gms.written) == (["drift"], [])


def test_an_earlier_default_that_a_steward_chose_stays(project, gms, orders):
    for domain in "ab":
        project.config(defaults={"domain": domain})
        project.cli("run", "--base", "HEAD")
        project.commit()
    gms.put(orders, "domains", {"domains": ["urn:li:domain:a"]})
    assert project.cli("run", "--catch-up").changes() == project.cli("run").changes() == []


def test_an_absent_key_keeps_beside_a_default(project, gms, orders, sync):
    sync(tags=["b"], domain="b")
    sync()
    project.config(defaults={"tags": ["a"], "domain": "a"})
    assert [(c["action"], c["new"]) for c in project.cli("run", "--base", "HEAD").changes()] == [("add", "a")]
    project.commit()
    project.config()
    assert project.cli("run", "--base", "HEAD").rules == ["value-kept"] * 2


def test_a_deleted_group_can_still_be_taken_off_the_list(gms, orders, sync):
    gms.put(orders, "ownership", LISTS["owners"][3])
    sync(owners=["c"])
    gms.put("urn:li:corpGroup:c", "status", {"removed": True})
    sync(owners=[])
    assert gms.get(orders, "ownership")["owners"] == []


def test_a_name_declared_in_the_same_change_is_matched_ignoring_case(project, orders):
    project.config(vocabulary={"domains": ["Sales"]})
    project.model("shop.orders", domain="sales")
    assert [change["new"] for change in project.cli("plan", "--base", "HEAD").changes()] == ["urn:li:domain:Sales"]


def test_what_the_catalog_will_not_change_is_said(project, gms, orders, sync):
    project.config(vocabulary={"properties": [{"name": "tier", "values": ["gold", "tin"]}]})
    sync(properties={"tier": "gold"})
    definition = "urn:li:structuredProperty:tier", "propertyDefinition"
    gms.put(*definition, {**gms.get(*definition), "immutable": True})
    gms.put(orders, "institutionalMemory", LISTS["links"][3])
    project.config(vocabulary={"properties": [{"name": "tier", "values": ["gold", "lead"]}]})
    project.model("shop.orders", "Text", properties={"tier": "tin"}, links=[{**link("c"), "label": "Mine"}])
    assert project.cli("run", expect=1).rules == ["value-kept", "value-kept", "immutable-property"]
    assert gms.description(orders) == "Text"


def test_contradictions_are_caught_offline(project):
    project.model("shop.orders", links=[link("a"), link("a")], properties={"classification": "secret"})
    assert project.cli("validate", expect=1).rules == ["duplicate-key", "misplaced-key"]
    for vocabulary in ({"tags": ["PII", "pii"]}, {"properties": [{"name": "d", "type": "date", "values": ["soon"]}]}):
        project.config(vocabulary=vocabulary)
        project.cli("validate", expect=2)


def test_a_catch_up_does_not_lift_a_deprecation_that_somebody_has_saved_again(project, gms, orders):
    project.model("shop.orders", deprecated=True)
    project.commit()
    project.cli("run")
    gms.put(orders, "deprecation", {"deprecated": True, "note": "Mine", "actor": "urn:li:corpuser:steward"})
    project.model("shop.orders", deprecated=False)
    project.commit()
    assert project.cli("run", "--catch-up").rules == ["drift"] and gms.get(orders, "deprecation")["deprecated"]
