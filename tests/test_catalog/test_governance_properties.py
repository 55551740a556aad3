"""UI edits, ingestions and syncs in any order, against a model of whose each value is."""

from hypothesis import given
from hypothesis import strategies as st

from catalog_sync.datahub.ingestion.merge import Records, plan_ingestion
from catalog_sync.deciding.policy import Policy
from catalog_sync.project.sidecars.reading import load_sidecar
from planning import applied, publish

STAMP = {"time": 1, "actor": "urn:li:corpuser:steward"}
# Each list's aspect, the key of its entries, and an entry as the UI writes it.
PLACES = {
    "tags": ("globalTags", "tags", lambda name: {"tag": f"urn:li:tag:{name}"}),
    "terms": ("glossaryTerms", "terms", lambda name: {"urn": f"urn:li:glossaryTerm:{name}"}),
    "owners": ("ownership", "owners", lambda name: {"owner": f"urn:li:corpGroup:{name}", "type": "TECHNICAL_OWNER"}),
    "links": (
        "institutionalMemory",
        "elements",
        lambda name: {"url": f"https://{name}", "description": "", "createStamp": STAMP},
    ),
}
PLACES["column"] = PLACES["tags"]

names, places = st.sampled_from("abc"), st.sampled_from(list(PLACES))
steps = st.one_of(
    st.tuples(st.sampled_from(["add", "remove"]), places, names),
    st.tuples(st.just("domain"), st.none(), names),
    st.tuples(st.sampled_from(["daily", "targeted"]), st.none(), st.sampled_from(["long", "string"])),
    st.tuples(st.sampled_from(["sync", "catch-up"]), st.dictionaries(places, st.lists(names)), st.none() | names),
)


def schema(kind):
    return {"fields": [{"fieldPath": f"[version=2.0].[type=array].[type={kind}].id"}]}


def column_entries(stored):
    return stored.get("editableSchemaMetadata", {}).get("editableSchemaFieldInfo", [])


def held(stored, place):
    aspect, field, _ = PLACES[place]
    holders = column_entries(stored) if place == "column" else [stored]
    return [entry for holder in holders for entry in holder.get(aspect, {}).get(field, [])]


def name_of(entry):
    return next(iter(entry.values()))[-1]


def edited(stored, place, entries):
    aspect, field, _ = PLACES[place]
    if place != "column":
        return {**stored, aspect: {field: entries}}
    entry = {**(column_entries(stored) or stored["schemaMetadata"]["fields"])[0], aspect: {field: entries}}
    return {
        **stored,
        "editableSchemaMetadata": {**stored.get("editableSchemaMetadata", {}), "editableSchemaFieldInfo": [entry]},
    }


def sidecar(lists, domain):
    table = {key: listed for key, listed in lists.items() if key != "column"} | ({"domain": domain} if domain else {})
    if "links" in lists:
        distinct = dict.fromkeys(lists["links"])  # a sidecar that lists a URL twice is refused
        table["links"] = [{"url": f"https://{name}", "label": name} for name in distinct]
    column = {"name": "id", **({"tags": lists["column"]} if "column" in lists else {})}
    document = {"version": 1, "table": {"dataset_id": "d", "name": "t", **table}, "columns": [column]}
    table, problems = load_sidecar("t.yml", repr(document).encode())
    assert problems == []
    return table


@given(st.lists(steps, max_size=14))
def test_no_interleaving_loses_a_persons_value_or_keeps_one_of_ours(steps):
    stored = {"schemaMetadata": schema("long")}
    whose = {place: {} for place in PLACES}
    domain, published_domain = None, None
    for action, target, name in steps:
        if action == "add" and name not in whose[target]:
            stored = edited(stored, target, [*held(stored, target), PLACES[target][2](name)])
            whose[target][name] = "theirs"
        elif action == "remove":
            stored = edited(stored, target, [entry for entry in held(stored, target) if name_of(entry) != name])
            whose[target].pop(name, None)
        elif action == "domain":
            stored, domain = {**stored, "domains": {"domains": [f"urn:li:domain:{name}"]}}, name
        elif action == "daily":
            stored = {**stored, "schemaMetadata": schema(name)}
        elif action == "targeted":
            records = Records({"schemaMetadata": schema(name), "globalTags": {"tags": []}, "ownership": {"owners": []}})
            stored = applied(
                lambda aspects, records=records: plan_ingestion("urn", records, (), aspects).writes, stored
            )
        elif action in ("sync", "catch-up"):
            policy = Policy(overwrites=action == "sync")
            stored = publish(stored, sidecar(target, name), policy)
            assert publish(stored, sidecar(target, name), policy) == stored
            for place, listed in target.items():
                kept = {value: who for value, who in whose[place].items() if who == "theirs" or value in listed}
                whose[place] = dict.fromkeys(listed, "ours") | kept
            if name and (action == "sync" or domain in (None, name, published_domain)):
                domain = published_domain = name

        assert {place: sorted(map(name_of, held(stored, place))) for place in PLACES} == {
            p: sorted(whose[p]) for p in PLACES
        }
        assert stored.get("domains", {"domains": []})["domains"] == ([f"urn:li:domain:{domain}"] if domain else [])
