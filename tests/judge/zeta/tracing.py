"""Follows each column of a resolved tree back to the tables.

A column is made of all that its expression names, the conditions of IF and CASE included. It is not made of what only
filters, joins or groups the rows. A stored or JavaScript function's result is made of all its arguments.

Parsers differ on some edges, which are optional: from a window's keys, an aggregate's order, a subscript, the other
side of USING, a pivot's labels, and the arguments that a temporary function does not use.
"""

from judge.zeta.service import Refused
from judge.zeta.tree import element_type, members
from judge.zeta.values import Value, either, mixed, optional, stored

_CONDITIONALS = {"if", "$case_no_value", "$case_with_value"}
_SUBSCRIPTS = {f"${safe}array_at_{base}" for safe in ("", "safe_") for base in ("offset", "ordinal")}
_PLAIN_SCANS = {"FilterScan", "OrderByScan", "LimitOffsetScan", "SampleScan", "AssertScan", "BarrierScan"}


class Tracer:
    def __init__(self, body_of):
        self._body_of = body_of
        self._columns = {}  # by id
        self._named = {}  # the columns of each WITH query
        self._arguments = {}
        self._recursion = []

    def column(self, column):
        return self._columns[column.column_id]

    def scan(self, node):
        """Work out a scan's columns, and return their values."""
        if node.kind in _PLAIN_SCANS:
            self.scan(node.input_scan)
        elif node.kind != "SingleRowScan":
            self._handler(node)(node)
        return [self._columns.get(column.column_id, Value()) for column in node.column_list]

    def value(self, node):
        if node.kind in ("Literal", "Parameter", "SystemVariable"):
            return Value()
        return self._handler(node)(node)

    def _handler(self, node):
        if not (handler := getattr(self, f"_on_{node.kind}", None)):
            raise Refused(f"The judge cannot trace a {node.kind}")
        return handler

    def _set(self, columns, values):
        self._columns.update(zip((column.column_id for column in columns), values, strict=True))

    def _compute(self, computed_columns):
        for computed in computed_columns:
            self._columns[computed.column.column_id] = self.value(computed.expr)

    def _on_TableScan(self, node):
        for column in node.column_list:
            self._columns[column.column_id] = stored(node.table.name, column.name.lower(), column.type)

    def _on_ProjectScan(self, node):
        self.scan(node.input_scan)
        self._compute(node.expr_list)

    def _on_JoinScan(self, node):
        self.scan(node.left_scan)
        self.scan(node.right_scan)
        if node.has_using:  # the two columns are equal, so either may be called the source
            condition = node.join_expr
            for equality in condition.argument_list if condition.function.name.endswith("$and") else [condition]:
                sides = [side.expr if side.kind == "Cast" else side for side in equality.argument_list]
                both = optional(map(self.value, sides))
                for side in sides:
                    if side.kind == "ColumnRef":
                        self._set([side.column], [self.value(side).also(both)])

    def _on_ArrayScan(self, node):
        if node.input_scan:
            self.scan(node.input_scan)
        arrays = [self.value(array) for array in node.array_expr_list]
        self._set(node.element_column_list, arrays)
        if node.array_offset_column:
            self._set([node.array_offset_column.column], [optional(arrays)])

    def _on_AggregateScan(self, node):
        self.scan(node.input_scan)
        self._compute(node.group_by_list + node.aggregate_list)
        for call in node.grouping_call_list:
            self._set([call.output_column], [optional([self.value(call.group_by_column)])])

    def _on_AnalyticScan(self, node):
        self.scan(node.input_scan)
        for group in node.function_group_list:
            keys = group.partition_by.partition_by_list if group.partition_by else []
            keys += [item.column_ref for item in group.order_by.order_by_item_list] if group.order_by else []
            window = optional(map(self.value, keys))
            for computed in group.analytic_function_list:
                self._set([computed.column], [self.value(computed.expr).also(window)])

    def _side(self, item):
        self.scan(item.scan)
        return [self.column(column) for column in item.output_column_list]

    def _on_SetOperationScan(self, node):
        sides = [self._side(item) for item in node.input_item_list]
        is_union = node.op_type in (0, 1)  # UNION ALL and UNION DISTINCT. The others give values of the left side
        self._set(node.column_list, map(either, zip(*sides, strict=True)) if is_union else sides[0])

    def _on_WithScan(self, node):
        for entry in node.with_entry_list:
            self._named[entry.with_query_name] = self.scan(entry.with_subquery)
        self.scan(node.query)

    def _on_WithRefScan(self, node):
        self._set(node.column_list, self._named[node.with_query_name])

    def _on_RecursiveScan(self, node):
        before, values = None, self._side(node.non_recursive_term)
        while values != before:
            before = self._recursion = values
            values = [either(pair) for pair in zip(before, self._side(node.recursive_term), strict=True)]
        self._set(node.column_list, values)

    def _on_RecursiveRefScan(self, node):
        self._set(node.column_list, self._recursion)

    def _on_PivotScan(self, node):
        self.scan(node.input_scan)
        self._compute(node.group_by_list)
        for pivot in node.pivot_column_list:
            aggregate = self.value(node.pivot_expr_list[pivot.pivot_expr_index])
            self._set([pivot.column], [aggregate.also(optional([self.value(node.for_expr)]))])

    def _on_UnpivotScan(self, node):
        self.scan(node.input_scan)
        self._compute(node.projected_input_column_list)
        groups = [[self.value(column) for column in group.column_list] for group in node.unpivot_arg_list]
        self._set(node.value_column_list, map(either, zip(*groups, strict=True)))
        self._set([node.label_column], [optional(value for group in groups for value in group)])

    def _on_ColumnRef(self, node):
        return self.column(node.column)

    def _on_ExpressionColumn(self, node):
        return self._arguments[node.name.lower()]

    def _on_Cast(self, node):
        return self.value(node.expr).also(mixed(self.value(part) for part in (node.format, node.time_zone) if part))

    def _on_GetJsonField(self, node):
        return self.value(node.expr)

    def _on_GetStructField(self, node):
        return self.value(node.expr).field(node.field_idx)

    def _on_MakeStruct(self, node):
        fields = tuple(map(self.value, node.field_list))
        return mixed(fields, fields)

    def _on_WithExpr(self, node):
        self._compute(node.assignment_list)
        return self.value(node.expr)

    def _on_SubqueryExpr(self, node):
        values = self.scan(node.subquery)
        if node.in_expr:
            return mixed([self.value(node.in_expr), *values])
        return Value() if node.subquery_type == 2 else values[0]  # 2 is EXISTS

    def _on_FunctionCall(self, node):
        arguments = node.argument_list or [argument.expr for argument in node.generic_argument_list if argument.expr]
        values = [self.value(argument) for argument in arguments]
        group, _, name = node.function.name.lower().rpartition(":")
        if group != "zetasql":
            return self._defined_function(name, arguments, values)
        if name in _SUBSCRIPTS:
            return values[0].also(optional(values[1:]))
        if not members(node.type):
            return mixed(values)
        carried, others = [], []
        for argument, value in zip(arguments, values, strict=True):
            (carried if element_type(argument.type) == element_type(node.type) else others).append(value)
        if not carried:
            return mixed(values)
        return either(carried).also(mixed(others) if name in _CONDITIONALS else optional(others))

    _on_AnalyticFunctionCall = _on_FunctionCall

    def _on_AggregateFunctionCall(self, node):
        keys = [item.column_ref for item in node.order_by_item_list]
        keys += [node.having_modifier.having_expr] if node.having_modifier else []
        return self._on_FunctionCall(node).also(optional(map(self.value, keys)))

    def _defined_function(self, name, arguments, values):
        """Require what a temporary function's body uses, and allow the rest of its arguments."""
        names, body = self._body_of(name, [argument.type for argument in arguments])
        if not body:
            return mixed(values)
        tracer = Tracer(self._body_of)
        tracer._arguments = dict(zip(names, values, strict=True))
        return tracer.value(body).also(optional(values))
