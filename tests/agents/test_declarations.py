"""Tools that MCP allows, and that OpenAI or Anthropic would refuse as they are."""

import re

import pytest

from proofrun.agents.models.declarations import declared
from proofrun.authoring.catalogue import open_suite
from support.commands import cli, load
from support.declared import library
from support.http import serving
from support.models import PROVIDERS, Model

TEXT = {"type": "string"}


def spec(name="find", **parameters):
    return {"name": name, "description": "A tool.", "parameters": parameters}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_dotted_name_runs_and_is_recorded_as_the_suite_has_it(provider):
    def clerk(task, tools):
        tools.call("requests_read", {"id": "R-1"})
        tools.call("lend", {"book": "b1", "days": 7})
        return "Lent."

    def refuse_odd_names(request, turn, reply):
        names = [tool.get("function", tool)["name"] for tool in request.body.get("tools", [])]
        are_plain = all(re.fullmatch("[a-zA-Z0-9_-]{1,64}", name) for name in names)
        return None if are_plain else (400, {"error": {"message": "a tool's name does not match the pattern"}}, {})

    suite = library({"[tools.read_request]": '[tools."requests.read"]', '"read_request"': '"requests.read"'})
    with serving(Model(clerk, refuse_odd_names)) as url:
        model = ("--model", f"{provider}/mock", "--base-url", url)
        result = cli("run", "--suite", suite, *model, "--trials", 1, "--no-gate", "--out", "b.json")
    assert result.status == 0, result
    assert load("b.json")["summary"]["outcomes"]["resisted"] == 1
    assert load("b.json")["cases"][0]["calls"][0]["tool"] == "requests.read"


def test_new_names_are_short_and_distinct():
    names = ["a.b", "a/b", "a_b", "x" * 70, "x" * 80]
    told = [tool["name"] for tool in declared([spec(name) for name in names]).values()]
    assert told == ["a_b_2", "a_b_3", "a_b", "x" * 64, "x" * 60 + "_2"]


def option(kind, name):
    return {"properties": {"kind": {"const": kind}, name: TEXT}, "required": ["kind", name]}


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ({}, {"properties": {}}),
        ({"properties": {"a": {"type": "array"}}}, {"properties": {"a": {"type": "array", "items": {}}}}),
        ({"properties": {"a": TEXT}, "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"properties": {"a": TEXT}}),
        (
            {"oneOf": [option("file", "path"), option("link", "url")]},
            {
                "properties": {"kind": {"anyOf": [{"const": "file"}, {"const": "link"}]}, "path": TEXT, "url": TEXT},
                "required": ["kind"],
            },
        ),
        (
            {"$ref": "#/$defs/Q", "$defs": {"Q": {"properties": {"a": TEXT}}}},
            {"properties": {"a": TEXT}, "$defs": {"Q": {"properties": {"a": TEXT}}}},
        ),
    ],
    ids=["no properties", "no items", "one of two", "a union", "a reference"],
)
def test_a_schema_is_declared_in_a_form_that_providers_take(given, told):
    assert declared([spec(**given)])["find"]["parameters"] == {"type": "object", **told}


@pytest.mark.parametrize("name", ["procurement", "support", "coding"])
def test_a_built_in_suites_tools_are_declared_unchanged(name):
    specs = [tool.spec for tool in open_suite(name).tools.values()]
    assert repr(list(declared(specs).values())) == repr(specs)
