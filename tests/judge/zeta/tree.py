"""Makes ZetaSQL's resolved tree and its types easy to read."""

from google.protobuf.message import Message

_BIGQUERY_NAMES = {"DOUBLE": "FLOAT64"}
_ZETASQL_NAMES = {"FLOAT64": "DOUBLE"}


class Node:
    """A node without its `Any…` wrappers, which has the fields of its parent classes too."""

    def __init__(self, message):
        while message.DESCRIPTOR.name.startswith("AnyResolved"):
            message = message.ListFields()[0][1]
        self._message = message
        self.kind = message.DESCRIPTOR.name.removeprefix("Resolved").removesuffix("Proto")

    def __getattr__(self, name):
        message = self._message
        while name not in message.DESCRIPTOR.fields_by_name:
            message = message.parent
        field = message.DESCRIPTOR.fields_by_name[name]
        value = getattr(message, name)
        if field.is_repeated:
            return [_wrapped(item) for item in value]
        if field.message_type and not message.HasField(name):
            return None
        return _wrapped(value)


def _wrapped(value):
    is_node = isinstance(value, Message) and value.DESCRIPTOR.name.startswith(("Resolved", "AnyResolved"))
    return Node(value) if is_node else value


def element_type(kind):
    return kind.array_type.element_type if kind.HasField("array_type") else kind


def members(kind):
    """List the fields of a struct, or of an array's structs."""
    return element_type(kind).struct_type.field


def as_type(column):
    """Turn a column of a schema into the fields of a `TypeProto`."""
    kind = {"type_kind": f"TYPE_{_ZETASQL_NAMES.get(column['type'], column['type'])}"}
    if column["type"] == "STRUCT":
        fields = [{"field_name": field["name"], "field_type": as_type(field)} for field in column["fields"]]
        kind["struct_type"] = {"field": fields}
    return {"type_kind": "TYPE_ARRAY", "array_type": {"element_type": kind}} if column.get("repeated") else kind


def as_column(name, kind):
    element = element_type(kind)
    enum = element.DESCRIPTOR.fields_by_name["type_kind"].enum_type
    type_name = enum.values_by_number[element.type_kind].name.removeprefix("TYPE_")
    column = {"name": name, "type": _BIGQUERY_NAMES.get(type_name, type_name)}
    if kind.HasField("array_type"):
        column["repeated"] = True
    if type_name == "STRUCT":
        column["fields"] = [as_column(field.field_name, field.field_type) for field in members(kind)]
    return column
