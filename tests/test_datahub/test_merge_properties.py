"""The merges keep what is unmentioned, are idempotent, and do not depend on order."""

from hypothesis import given
from hypothesis import strategies as st

from catalog_sync.datahub.ingestion.merge import Records, plan_ingestion
from catalog_sync.deciding.policy import Policy
from catalog_sync.model.problem import Location
from catalog_sync.model.table import Column, Table, TableName, Text
from planning import applied, publish
from project import tags

HERE = Location("a.yml")
PATHS = {"id": "Id", "email": "email", "addr": "[version=2.0].[type=struct].Addr"}
PATHS["addr.city"] = PATHS["addr"] + ".[type=string].city"
OUTDATED = {"ID": "id", "addr.city": "addr.city", PATHS["addr"] + ".[type=long].city": "addr.city", "gone": "gone"}
NAME_OF = {path: name for name, path in PATHS.items()} | OUTDATED

texts = st.sampled_from(["", " ", "a", "a\n", "b"]) | st.text(max_size=4)
labels = st.lists(st.sampled_from("xyz"), unique=True).map(lambda names: tags(*names))
entry = st.fixed_dictionaries({}, optional={"description": texts, "globalTags": labels, "later": st.integers()})
columns = st.dictionaries(st.sampled_from([*PATHS, "missing"]), st.none() | texts)
policies = st.builds(Policy, overwrites=st.booleans(), holds_clears=st.booleans())


@st.composite
def catalogs(draw):
    stored = {"schemaMetadata": {"fields": [{"fieldPath": path} for path in PATHS.values()]}}
    if entries := draw(st.dictionaries(st.sampled_from(list(NAME_OF)), entry)):
        listed = [{"fieldPath": path, **fields} for path, fields in entries.items()]
        stored["editableSchemaMetadata"] = {"editableSchemaFieldInfo": listed, "later": 1}
    if draw(st.booleans()):
        stored["editableDatasetProperties"] = {"name": "Display", **draw(entry)}
    return stored


def table(described, description=None):
    def text(value):
        return None if value is None else Text(value.strip(), HERE)

    listed = tuple(Column(name, HERE, text(value)) for name, value in described.items())
    return Table(TableName("p", "d", "t"), HERE, description=text(description), columns=listed)


def entries(stored):
    listed = stored.get("editableSchemaMetadata", {}).get("editableSchemaFieldInfo", [])
    assert len({entry["fieldPath"] for entry in listed}) == len(listed)
    return {entry["fieldPath"]: entry for entry in listed}


@given(catalogs(), columns, st.none() | texts, policies)
def test_publishing_keeps_what_is_unmentioned(stored, described, description, policy):
    after = publish(stored, table(described, description), policy)
    assert entries(after).keys() <= entries(stored).keys() | set(PATHS.values())
    for path, old in entries(stored).items():
        name = NAME_OF[path]
        if name not in described:
            assert entries(after)[path] == old
            continue
        new = entries(after).get(path) or entries(after)[PATHS[name]]
        assert old.keys() <= new.keys()
        assert all(tag in new["globalTags"]["tags"] for tag in old.get("globalTags", {}).get("tags", []))
        if (described[name] is None or not policy.overwrites) and old.get("description", "").strip():
            assert new["description"].strip() == old["description"].strip()
    for aspect, old in stored.items():
        ours = {"editableSchemaFieldInfo", *(["description"] if description is not None else [])}
        assert {k: after[aspect][k] for k in old.keys() - ours} == {k: old[k] for k in old.keys() - ours}


@given(catalogs(), columns)
def test_published_text_is_under_the_schemas_own_path(stored, described):
    after = entries(publish(stored, table(described)))
    for name in described.keys() & PATHS.keys():
        if described[name] is not None:
            assert after[PATHS[name]]["description"].strip() == described[name].strip()


@given(catalogs(), columns, st.none() | texts, policies)
def test_publishing_is_idempotent(stored, described, description, policy):
    once = publish(stored, table(described, description), policy)
    assert publish(once, table(described, description), policy, time=2) == once


@given(catalogs(), columns, st.randoms())
def test_publishing_does_not_depend_on_order(stored, described, random):
    shuffled = random.sample(list(described.items()), len(described))
    one_by_one = stored
    for name, text in shuffled:
        one_by_one = publish(one_by_one, table({name: text}))
    assert (
        entries(publish(stored, table(described)))
        == entries(publish(stored, table(dict(shuffled))))
        == entries(one_by_one)
    )


field = st.fixed_dictionaries(
    {"nativeDataType": st.sampled_from("AB"), "isPartOfKey": st.booleans()},
    optional={"description": texts, "globalTags": labels},
)
ingested = st.fixed_dictionaries(
    {
        "schemaMetadata": st.dictionaries(st.sampled_from(list(PATHS.values())), field).map(
            lambda fields: {"fields": [{"fieldPath": path, **rest} for path, rest in fields.items()]}
        ),
        "datasetProperties": st.fixed_dictionaries(
            {"description": texts, "customProperties": st.dictionaries(st.sampled_from("kl"), texts)}
        ),
        "subTypes": st.sampled_from([{"typeNames": ["View"]}, {"typeNames": ["Table"]}]),
        "upstreamLineage": st.lists(st.sampled_from("uvw"), unique=True).map(
            lambda names: {"upstreams": [{"dataset": n} for n in names]}
        ),
        "globalTags": labels,
    }
)


@given(ingested, ingested, st.booleans())
def test_ingestion_keeps_what_it_did_not_read_and_is_idempotent(stored, record, keys_read):
    def ingest(before):
        return applied(
            lambda aspects: plan_ingestion("urn", Records(record, keys_read), PATHS.values(), aspects).writes, before
        )

    after = ingest(stored)
    assert ingest(after) == after
    assert after["globalTags"] == stored["globalTags"]
    assert (
        after["datasetProperties"]["customProperties"].keys() >= stored["datasetProperties"]["customProperties"].keys()
    )
    assert all(upstream in after["upstreamLineage"]["upstreams"] for upstream in stored["upstreamLineage"]["upstreams"])
    old, new, read = (
        {f["fieldPath"]: f for f in aspects["schemaMetadata"]["fields"]} for aspects in (stored, after, record)
    )
    assert list(new) == list(read)
    for path in old.keys() & new.keys():
        assert all(tag in new[path]["globalTags"]["tags"] for tag in old[path].get("globalTags", {}).get("tags", []))
        assert keys_read or new[path]["isPartOfKey"] == old[path]["isPartOfKey"]
