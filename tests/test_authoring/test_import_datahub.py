"""`import datahub`."""

import random

import yaml

from project import tags, terms, urn

STAMP = {"time": 1, "actor": "urn:li:corpuser:steward"}
SIDECAR = "dags/sql/dw1/orders.yml"
GUID = "0f6b1c9e-7a55-4a5e-9d0c-3b1f2e4d5a6b"


def read(project, path=SIDECAR):
    return yaml.safe_load((project.root / path).read_text())


def settles(project, *flags):
    """Importing again changes no file, and the plan changes nothing."""
    assert project.cli("import", "datahub", *flags).json["files"] == []
    assert project.cli("plan").changes() == []


def test_everything_that_people_entered_becomes_a_sidecar(project, gms, bigquery, orders):
    bigquery.add("shop.next", {"id": "INTEGER"})
    project.cli("run", project.model("shop.next", sql=None, external=True))
    (project.root / SIDECAR).unlink()
    for entity, aspect, info in (
        ("tag:pii", "tagKey", {"name": "pii"}),
        (f"glossaryTerm:{GUID}", "glossaryTermInfo", {"name": "Net revenue"}),
        ("domain:sales", "domainProperties", {"name": "Sales"}),
        ("corpGroup:data", "corpGroupInfo", {}),
        ("corpuser:oncall", "corpUserInfo", {"active": True}),
    ):
        gms.put(f"urn:li:{entity}", aspect, info)
    for name in ("classification", "sla"):
        definition = {
            "valueType": "urn:li:dataType:datahub.string",
            "entityTypes": ["urn:li:entityType:datahub.dataset"],
        }
        gms.put(f"urn:li:structuredProperty:{name}", "propertyDefinition", definition)
    owners = [("corpGroup:data", "TECHNICAL_OWNER"), ("corpuser:oncall", "DATAOWNER"), ("corpuser:gone", "NONE")]
    assigned = {"classification": "internal", "sla": "99"}
    for aspect, value in {
        "editableDatasetProperties": {"description": "One row\n\nper order.\n"},
        "ownership": {"owners": [{"owner": f"urn:li:{who}", "type": kind} for who, kind in owners]},
        "globalTags": tags("pii"),
        "glossaryTerms": terms(GUID),
        "domains": {"domains": ["urn:li:domain:sales"]},
        "institutionalMemory": {
            "elements": [{"url": "https://example.com/a", "description": "A", "createStamp": STAMP}]
        },
        "deprecation": {"deprecated": True, "note": "Old", "replacement": urn("shop.next"), "actor": STAMP["actor"]},
        "structuredProperties": {
            "properties": [
                {"propertyUrn": f"urn:li:structuredProperty:{name}", "values": [{"string": text}]}
                for name, text in assigned.items()
            ]
        },
    }.items():
        gms.put(orders, aspect, value)
    gms.edit_column(orders, "note", description="")
    gms.edit_column(orders, gms.fields(orders)["billing.city"]["fieldPath"], description="no", globalTags=tags("pii"))

    preview = project.cli("import", "datahub", "--dry-run")
    assert "+  domain: sales\n" in preview.json["files"][0]["diff"] and not (project.root / SIDECAR).exists()
    assert "`gone`" in project.cli("import", "datahub").problem("not-imported")["message"]
    assert read(project) == {
        "version": 1,
        "table": {
            "dataset_id": "shop",
            "name": "orders",
            "description": "One row\n\nper order.\n",
            "owners": ["group:data", {"id": "user:oncall", "type": "dataowner"}],
            "tags": ["pii"],
            "terms": ["Net revenue"],
            "links": [{"url": "https://example.com/a", "label": "A"}],
            "domain": "sales",
            "deprecated": {"note": "Old", "replacement": "shop.next"},
            "classification": "internal",
            "properties": {"sla": "99"},
        },
        "columns": [
            {"name": "note", "description": ""},
            {"name": "billing.city", "description": "no", "tags": ["pii"]},
        ],
    }
    settles(project)


def test_ingested_text_only_when_asked_and_never_over_the_sidecars(project, orders):
    project.model("shop.orders", "Mine")
    assert project.cli("import", "datahub").json["files"] == []
    project.cli("import", "datahub", "--include-ingested")
    assert (read(project)["table"]["description"], read(project)["columns"]) == (
        "Mine",
        [{"name": "email", "description": "A"}],
    )


def test_drift_comes_back_but_unpublished_edits_and_references_stay(project, gms, orders):
    project.config(vocabulary={"tags": ["a", "b", "c"], "domains": ["a", "b"]})
    project.write("dags/sql/shared.md", "{% docs email %}Shared{% enddocs %}")
    columns = {"id": "One", "note": "One", "email": '{{ doc("email") }}'}
    project.model("shop.orders", "One", columns, tags=["a", "b"], domain="a", deprecated=True)
    project.commit()
    project.cli("run")
    project.model(
        "shop.orders", "One", columns | {"note": "Not published yet"}, tags=["a"], domain="a", deprecated=True
    )
    for name in ("id", "email"):
        gms.edit_column(orders, name, description="Corrected")
    gms.put(orders, "globalTags", {"tags": gms.get(orders, "globalTags")["tags"] + tags("c")["tags"]})
    gms.put(orders, "domains", {"domains": ["urn:li:domain:b"]})
    gms.put(orders, "deprecation", {"deprecated": False, "note": "", "actor": STAMP["actor"]})

    assert "shared text" in project.cli("import", "datahub").problem("not-imported")["message"]
    sidecar = read(project)
    assert [column["description"] for column in sidecar["columns"]] == [
        "Corrected",
        "Not published yet",
        columns["email"],
    ]
    assert [sidecar["table"][key] for key in ("tags", "domain", "deprecated")] == [["a", "c"], "b", False]


def test_uncommitted_text_that_is_replaced_is_printed_whole(project, gms, orders):
    project.model("shop.orders", "Typed just now " * 20)
    gms.put(orders, "editableDatasetProperties", {"description": "Theirs"})
    assert ("Typed just now " * 20).strip() in project.cli("import", "datahub").problem("text-replaced")["message"]


def test_a_new_list_keeps_what_an_earlier_sidecar_published(project, gms, orders):
    project.config(vocabulary={"tags": ["a", "b"]}, defaults={"tags": ["a"], "dataset_id": "shop"})
    project.cli("run", project.model("shop.orders", tags=["b"]))
    (project.root / SIDECAR).unlink()
    project.cli("import", "datahub")
    assert read(project)["table"] == {"name": "orders", "tags": ["b"]}
    settles(project)


def test_tables_are_found_by_sql_file_name_or_dataset(project, gms, bigquery):
    names = ("shop.by_sql", "shop.by_name", "shop.twice", "other.twice", "dw1.loaded")
    for name in names:
        bigquery.add(name, {"id": "INTEGER"})
        project.model(name, at=f"dw1/{name}")
    project.cli("run")
    project.git("clean", "--force", "dags/sql/dw1/*")
    for name in names:
        gms.put(urn(name), "editableDatasetProperties", {"description": name})
    project.write("dags/sql/dw1/load.sql", "CREATE TABLE shop.by_sql AS SELECT 1 AS id")
    for name in ("by_name", "twice", "unbuilt"):
        project.write(f"dags/sql/dw1/{name}.sql", "SELECT 1")
    project.write("dags/sql/dw1/broken.yml", "table: [")

    result = project.cli("import", "datahub", "--external", "dw1", expect=1)
    assert sorted(result.rules) == ["not-imported", "not-imported", "yaml-syntax"]
    tables = {file["path"].split("/")[-1]: read(project, file["path"])["table"] for file in result.json["files"]}
    assert {file: (table["description"], "external" in table) for file, table in tables.items()} == {
        "load.yml": ("shop.by_sql", False),
        "by_name.yml": ("shop.by_name", False),
        "loaded.yml": ("dw1.loaded", True),
    }


def test_any_text_survives_import_and_publish(project, gms, bigquery):
    pieces = [*" \t\n\r#:-|>'\"\\{}[],&*!%@`~\x00\x1b\x85\u2028\ufeff", "no", "123", "null", "a: b # c", "한국어", "😀"]
    pieces += ["${HOME}", "{{ x }}", "{% docs a %}", "---\n", "e\u0301", '{{ doc("a") }}', "\ud83d"]
    generator = random.Random(1)
    texts = {f"c{n}": "".join(generator.choices(pieces, k=generator.randrange(8))) for n in range(1500)}
    bigquery.add("shop.wide", dict.fromkeys(texts, "STRING"))
    project.cli("run", project.model("shop.wide"))
    entries = [{"fieldPath": name, "description": text} for name, text in texts.items()]
    gms.put(urn("shop.wide"), "editableSchemaMetadata", {"editableSchemaFieldInfo": entries})

    left = {name for name, text in texts.items() if "doc(" in text or "\ud83d" in text}
    assert len(project.cli("import", "datahub").rules) == len(left)
    settles(project)
    gms.put(urn("shop.wide"), "editableSchemaMetadata", {"editableSchemaFieldInfo": []})
    project.cli("run")
    # A text that shows as nothing, such as a lone byte-order mark, is imported as empty.
    visible = {name: text.strip() if text.replace("\ufeff", "").strip() else "" for name, text in texts.items()}
    assert gms.shown(urn("shop.wide")) == visible | dict.fromkeys(left)


def test_any_uncommitted_value_that_is_replaced_is_printed(project, gms, orders):
    for name in ("ours", "theirs"):
        gms.put(f"urn:li:domain:{name}", "domainProperties", {"name": name})
    gms.put(orders, "domains", {"domains": ["urn:li:domain:theirs"]})
    gms.put(orders, "deprecation", {"deprecated": False, "note": "", "actor": STAMP["actor"]})
    project.model("shop.orders", domain="ours", deprecated={"note": "Mine"})
    assert [problem["message"].split()[-1] for problem in project.cli("import", "datahub").json["problems"]] == [
        "ours",
        "Mine",
    ]
    assert (project.root / SIDECAR).read_text().endswith("  domain: theirs\n  deprecated: false\n")


def test_two_files_that_could_be_one_table_get_no_sidecar(project, gms, orders):
    gms.put(orders, "editableDatasetProperties", {"description": "Text"})
    (project.root / SIDECAR).unlink()
    project.write("dags/sql/dw1/adhoc/orders.sql", "SELECT 1")
    result = project.cli("import", "datahub")
    assert (result.rules, result.json["files"]) == (["not-imported"] * 2, [])
