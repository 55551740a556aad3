"""The manual's examples are valid, and it names every command, option and rule."""

import ast
import re
import runpy
from itertools import product

import click
import pytest
import yaml

from catalog_sync.cli import main
from catalog_sync.model.problem import SyncError
from catalog_sync.project.config.file import parse_config
from catalog_sync.project.sidecars.reading import load_sidecar
from catalog_sync.rules.standards import RULES
from project import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
REFERENCE = runpy.run_path(str(CHECKOUT / "scripts/reference.py"))


def page(name):
    return (CHECKOUT / "docs" / name).read_text()


def examples(text):
    return re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)


def test_sidecar_and_configuration_examples_are_valid():
    sidecars = [block for file in PAGES for block in examples(file.read_text()) if block.startswith("version:")]
    assert sidecars and not any(load_sidecar("example.yml", block.encode())[1] for block in sidecars)
    settings = [
        block
        for file in PAGES
        for block in examples(file.read_text())
        if re.search("^directories:|^- dw1", block, re.MULTILINE)
    ]
    configs = [parse_config(CHECKOUT, "datasets.yml", block.encode()) for block in settings]
    assert len(configs) >= 5


@pytest.mark.parametrize("name", REFERENCE["PAGES"])
def test_the_reference_is_what_the_declarations_say(name):
    assert page(name) == REFERENCE["rewritten"](name), f"docs/{name} is out of date. Run `make docs`."


def test_every_command_and_option_is_documented_and_in_the_help(project):
    help_text = project.text("--help").stdout
    options = re.findall(r"(?<![\w-])--?[\w-]+", page("commands.md"))  # whole words, since `--skills-dir` has `--skill`
    for name, command in main.commands.items():
        assert f"`{name}" in page("commands.md") and f"\n  {name} " in help_text
        for option in (
            parameter for part in (command, *getattr(command, "commands", {}).values()) for parameter in part.params
        ):
            assert not isinstance(option, click.Option) or (option.help and option.opts[0] in options)


def test_every_input_and_output_of_the_action_is_documented():
    action = yaml.safe_load((CHECKOUT / "action.yml").read_text())
    assert [
        name for name in [*action["inputs"], *action["outputs"]] if f"`{name}`" not in page("github-actions.md")
    ] == []
    assert not any("${{" in step.get("run", "") for step in action["runs"]["steps"]), "no text is pasted into a shell"


def spellings(node, function):
    """List the names that an expression can give. An f-string is filled from its parameter's `Literal` type."""
    if isinstance(node, ast.IfExp):
        return spellings(node.body, function) + spellings(node.orelse, function)
    if isinstance(node, ast.JoinedStr) and " " not in ast.unparse(node):  # with a space, it is a message
        types = {parameter.arg: parameter.annotation for parameter in function.args.args}
        parts = [
            [part.value] if isinstance(part, ast.Constant) else ast.literal_eval(types[part.value.id].slice)
            for part in node.values
        ]
        return ["".join(choice) for choice in product(*parts)]
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


def printable_names(source):
    """Find each string that is passed as, or assigned to, a `rule`."""
    trees = [ast.parse(text) for text in source]
    nodes = [(node, top) for tree in trees for top in scopes(tree) for node in ast.walk(top)]
    places = dict.fromkeys(["Problem", "report", "Refused", "__init__"], 0)
    places |= {error.__name__: 0 for error in family(SyncError)}
    for node, _ in nodes:
        if isinstance(node, ast.FunctionDef) and node.name != "__init__":
            names = [parameter.arg for parameter in node.args.args if parameter.arg != "self"]
            places |= {node.name: names.index("rule")} if "rule" in names else {}
    for node, function in nodes:
        values = []
        if isinstance(node, ast.Call):
            place = places.get(getattr(node.func, "id", None) or getattr(node.func, "attr", None))
            values = [keyword.value for keyword in node.keywords if keyword.arg == "rule"]
            values += node.args[place : place + 1] if place is not None and len(node.args) > 1 else []
        elif isinstance(node, ast.Assign):
            pairs = zip(*(getattr(side, "elts", [side]) for side in (node.targets[0], node.value)), strict=False)
            values = [value for target, value in pairs if getattr(target, "id", "") == "rule"]
        yield from (name for value in values for name in spellings(value, function))


def scopes(tree):
    return [statement for node in tree.body for statement in (node.body if isinstance(node, ast.ClassDef) else [node])]


def family(error):
    return [error, *(descendant for child in error.__subclasses__() for descendant in family(child))]


def test_every_printable_name_is_explained_once():
    printable = set(printable_names(file.read_text() for file in CHECKOUT.glob("sync/**/*.py")))
    entries = re.findall(r"(?m)^- `([\w-]+)`: \S", page("problems.md"))
    assert sorted(entries) == sorted(printable - RULES.keys())


@pytest.mark.parametrize("file", [*PAGES, CHECKOUT / "CHANGELOG.md"], ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text()):
        target = file.parent / path if path else file
        headings = re.findall(r"^#+ (.*)", target.read_text(errors="replace"), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        ]


def test_the_guide_sets_every_variable_and_secret_of_the_workflow():
    workflow = (CHECKOUT / "templates/workflows/catalog-sync.yaml").read_text()
    guide = page("setup.md")
    for store, name in re.findall(r"(vars|secrets)\.(\w+)", workflow):
        assert f"gh {'variable' if store == 'vars' else 'secret'} set {name}" in guide
    assert re.findall(r"gh secret set DATAHUB_GMS_TOKEN(.*)", guide) == [" --env catalog-sync"]


def test_every_workflow_runs_again_when_a_label_changes():
    for file in CHECKOUT.glob("templates/workflows/*"):
        assert {"labeled", "unlabeled"} <= set(yaml.safe_load(file.read_text())[True]["pull_request"]["types"])


def test_the_manual_stays_short_enough_to_read():
    assert sum(len(file.read_text().split()) for file in PAGES) <= 25_000
