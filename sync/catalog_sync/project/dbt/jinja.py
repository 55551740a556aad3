"""The Jinja in a dbt project, as far as it can be worked out without dbt."""

import os
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, StrictUndefined, TemplateSyntaxError, nodes

from catalog_sync.core.change import Json
from catalog_sync.project.shared_text import SharedText, reference_to
from catalog_sync.sql.templating import render
from catalog_sync.sql.value import NotUnderstood

NAMING = ("alias", "schema", "dataset", "database", "project")


class Jinja:
    """Each method raises `NotUnderstood` for what only dbt could work out."""

    def __init__(self, variables: Json, blocks: Mapping[str, str], shared: SharedText) -> None:
        self._variables, self._blocks, self._shared = variables, blocks, shared

    def description(self, text: str) -> str:
        return self._render(text, {"doc": self._doc, "var": self._var})

    def name(self, text: Any) -> str:
        if isinstance(text, NotUnderstood):
            raise text
        # Never for a description, which would put the variable's value into Git.
        return self._render(str(text or ""), {"var": self._var, "env_var": _env_var})

    def _render(self, text: str, functions: Json) -> str:
        try:
            return render(text, functions).strip()
        except NotUnderstood:
            raise NotUnderstood(f"only dbt can render `{' '.join(text.split())[:80]}`") from None

    def _doc(self, *names: str) -> str:
        """A reference stays one, if it would mean the same in a sidecar."""
        text = self._render(self._blocks[names[-1]], {})
        return reference_to(names[-1]) if self._shared.text_of(names[-1]) == text else text

    def _var(self, name: str, *default: Any) -> Any:
        value = self._variables[name] if name in self._variables or not default else default[0]
        return self._render(value, {}) if isinstance(value, str) else value


def _env_var(name: str, *default: Any) -> Any:
    return os.environ[name] if name in os.environ or not default else default[0]


def config_in(sql: str) -> Json:
    """The arguments of `config()`. One that is computed, or set twice, is the reason why it is unknown."""
    if "config" not in sql:
        return {}
    try:
        tree = Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"], undefined=StrictUndefined).parse(
            sql
        )
    except TemplateSyntaxError as error:
        return {"alias": NotUnderstood(f"line {error.lineno} of its SQL is not valid Jinja")}
    config: Json = {}
    for call in tree.find_all(nodes.Call):
        if isinstance(call.node, nodes.Name) and call.node.name == "config":
            if call.dyn_kwargs or not all(isinstance(one, nodes.Dict) for one in call.args):
                return {"alias": NotUnderstood("the arguments of its config() are computed")}
            pairs = [(word.key, word.value) for word in call.kwargs]
            pairs += [(getattr(i.key, "value", ""), i.value) for one in call.args for i in getattr(one, "items", ())]
            for key, node in pairs:
                try:
                    if config.setdefault(key, node.as_const()) != node.as_const():
                        raise nodes.Impossible
                except nodes.Impossible:
                    config[key] = NotUnderstood(f"its `{key}` in config() is computed") if key in NAMING else None
    return config
