"""Random queries, each of which can be typed in many ways that mean the same."""

import re
from dataclasses import dataclass, replace

# Users are joined twice, so that two sources have the same table.
SOURCES = {"o": ("raw.orders", ("id", "buyer", "seller", "amount", "tax")), "b": ("raw.users", ("id", "age", "score"))}
SOURCES["s"] = SOURCES["b"]
JOINS = {"b": ("=", ("o", "buyer"), ("b", "id")), "s": ("=", ("o", "seller"), ("s", "id"))}
OPERATORS = ("+", "-", "*", "COALESCE", "GREATEST", "IF")


@dataclass(frozen=True)
class Query:
    """An expression is a number, a source with a column, or an operator with two expressions."""

    joins: dict  # JOIN or LEFT JOIN, by source
    filters: tuple
    columns: dict
    keys: int  # the first so many columns are grouped by, and the others are summed. With 0, nothing is grouped


def random_query(random):
    joins = {source: random.choice(["JOIN", "LEFT JOIN"]) for source in JOINS if random.random() < 0.7}
    sources = ["o", *joins]
    filters = tuple((">", _leaf(random, sources), random.randrange(3)) for _ in range(random.randrange(3)))
    columns = {f"c{number}": _expression(random, sources, 2) for number in range(random.randint(2, 5))}
    return Query(joins, filters, columns, random.choice([0, 0, 1]))


def _leaf(random, sources):
    source = random.choice(sources)
    return source, random.choice(SOURCES[source][1])


def _expression(random, sources, depth):
    if not depth or random.random() < 0.25:
        return _leaf(random, sources)
    right = random.randint(1, 9) if random.random() < 0.3 else _expression(random, sources, depth - 1)
    return random.choice(OPERATORS), _expression(random, sources, depth - 1), right


def with_a_changed_column(query, random):
    """Return the query with another formula for one column that is no key, and that column's name."""
    name = random.choice(list(query.columns)[query.keys :])
    return replace(query, columns={**query.columns, name: _changed(query.columns[name], query, random)}), name


def _changed(expression, query, random):
    if isinstance(expression, int):
        return expression + 1
    if len(expression) == 3 and random.random() < 0.8:
        operator, left, right = expression
        return random.choice(
            [
                (operator, _changed(left, query, random), right),
                (operator, left, _changed(right, query, random)),
                ("-" if operator == "+" else "+", left, right),
            ]
        )
    if len(expression) == 3 or random.random() < 0.3:
        return "*", expression, 12
    source, column = expression
    others = [(other, column) for other in query.joins if other != source and source != "o"]
    return random.choice(others or [(source, other) for other in SOURCES[source][1] if other != column])


def typed(query, random):
    return _Typist(query, random).sql()


class _Typist:
    """Chooses at random: names, order, brackets, case, comments, CTEs, where filters go, and an extra column."""

    def __init__(self, query, random):
        self._query, self._random = query, random
        self._names = iter(random.sample([f"n{number}" for number in range(500)], 500))
        self._ctes = []
        self._aliases = {source: next(self._names) for source in SOURCES}
        self._visible = {}  # what each expression can be written as, at this level

    def _maybe(self):
        return self._random.random() < 0.5

    def _shuffled(self, items):
        items = list(items)
        return self._random.sample(items, len(items))

    def _table(self, select):
        """Give a query as a CTE or in brackets, perhaps behind another that only passes it on."""
        if self._maybe():
            self._ctes.append(f"{(name := next(self._names))} AS ({select})")
        else:
            name = f"({select})"
        return self._table(f"SELECT * FROM {name}") if self._random.random() < 0.2 else name

    def _text(self, expression):
        if isinstance(expression, int):
            return str(expression)
        if expression in self._visible:
            return self._visible[expression]
        operator, left, right = expression[0], self._text(expression[1]), self._text(expression[2])
        spellings = {
            "IF": [f"IF({left} > 2, {right}, 0)", f"CASE WHEN 2 < {left} THEN {right} ELSE 0 END"],
            "COALESCE": [f"COALESCE({left}, {right})", f"IFNULL({left}, {right})"],
            "GREATEST": [f"GREATEST({left}, {right})"],
            "=": [f"{left} = {right}", f"({right} = {left})"],
        }
        arithmetic = [f"({left} {operator} {right})", f"(({left}){operator}{right})"]
        return self._random.choice(spellings.get(operator, arithmetic))

    def _where(self, filters):
        return " WHERE " + " AND ".join(map(self._text, self._shuffled(filters))) if filters else ""

    def _source(self, source, filters):
        """Give a source, perhaps with its columns renamed and with its own filters, which leave `filters`."""
        table, columns = SOURCES[source]
        names = {column: column for column in columns}
        if self._maybe():
            self._visible |= {(source, column): column for column in columns}
            is_inner = self._query.joins.get(source) != "LEFT JOIN"
            own = [condition for condition in filters if condition[1][0] == source and is_inner and self._maybe()]
            names = {column: next(self._names) for column in columns} if self._maybe() else names
            listed = ", ".join(f"{column} AS {name}" for column, name in self._shuffled(names.items()))
            table = self._table(f"SELECT {listed} FROM {table}{self._where(own)}")
            filters[:] = [condition for condition in filters if condition not in own]
        alias = self._aliases[source]
        self._visible |= {(source, column): f"{alias}.{name}" for column, name in names.items()}
        return f"{table} AS {alias}"

    def sql(self):
        query, filters = self._query, list(self._query.filters)
        source = self._source("o", filters)
        for joined in self._shuffled(query.joins):
            source += f" {query.joins[joined]} {self._source(joined, filters)} ON {self._text(JOINS[joined])}"
        for _ in range(self._random.randrange(3)):  # each level computes some parts, and applies some filters
            now = [condition for condition in filters if self._maybe()]
            filters = [condition for condition in filters if condition not in now]
            parts = [part for column in query.columns.values() for part in _parts(column) if self._maybe()]
            names = {part: next(self._names) for part in (*self._visible, *parts)}
            listed = ", ".join(f"{self._text(part)} AS {name}" for part, name in self._shuffled(names.items()))
            source = self._table(f"SELECT {listed} FROM {source}{self._where(now)}")
            self._visible = names
        columns = dict(query.columns) | ({next(self._names): ("+", ("o", "tax"), 1)} if self._maybe() else {})
        keys = list(columns)[: query.keys]
        texts = {name: self._text(expression) for name, expression in self._shuffled(columns.items())}
        listed = (f"{text if name in keys or not keys else f'SUM({text})'} AS {name}" for name, text in texts.items())
        select = f"SELECT {', '.join(listed)} FROM {source}{self._where(filters)}"
        for key in keys:
            select += f" GROUP BY {self._random.choice([key, 'ALL', list(texts).index(key) + 1, texts[key]])}"
        if self._maybe():
            select = f"SELECT * FROM {self._table(select)}"
        return self._laid_out(f"WITH {', '.join(self._ctes)} {select}" if self._ctes else select)

    def _laid_out(self, sql):
        sql = re.sub(" ", lambda _: self._random.choice([" ", " ", " ", "\n  ", " /* why */ ", " -- note\n"]), sql)
        sql = re.sub(r"GROUP(?:\s|/\* why \*/|-- note)+BY", "GROUP BY", sql)
        return sql.lower() if self._maybe() else sql


def _parts(expression):
    if isinstance(expression, tuple) and len(expression) == 3:
        yield expression
        yield from _parts(expression[1])
        yield from _parts(expression[2])
