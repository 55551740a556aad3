"""The GraphQL query with which DataHub's agent packages read a table. It gives the fields that hold text and tags."""


def table(gms, urn):
    def aspect(name):
        return gms.get(urn, name) or {}

    def holder(stored):
        tags = [_tag(gms, tag["tag"]) for tag in stored.get("globalTags", {}).get("tags", [])]
        return {"fieldPath": stored["fieldPath"], "description": stored.get("description"), "tags": {"tags": tags}}

    return {
        "urn": urn,
        "properties": {name: aspect("datasetProperties").get(name) for name in ("name", "description")},
        "editableProperties": {"description": gms.description(urn)},
        "schemaMetadata": {"fields": [holder(field) for field in aspect("schemaMetadata").get("fields", [])]},
        "editableSchemaMetadata": {"editableSchemaFieldInfo": [holder(edits) for edits in gms.entries(urn).values()]},
    }


def _tag(gms, urn):
    return {"tag": {"urn": urn, "properties": gms.get(urn, "tagProperties")}}
