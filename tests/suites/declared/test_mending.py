"""Schemas as real servers send them, which a suite could not hold unchanged."""

import json
from pathlib import Path

import pytest

from proofrun.authoring.catalogue import open_suite
from support.declared import library

TEXT = {"type": "string"}


def imported(schema):
    Path("tools.json").write_text(json.dumps([{"name": "find", "description": "Find.", "inputSchema": schema}]))
    return open_suite(library({"\n[state]": 'tools_from = "tools.json"\n[state]'})).tools["find"].spec["parameters"]


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"type": "integer", "minimum": 0, "maximum": 2**63 - 1}, {"type": "integer", "minimum": 0}),
        ({"type": "number", "minimum": -1.7976931348623157e308}, {"type": "number"}),
        ({"type": "integer", "examples": [2**60, 7], "default": 2**64 - 1}, {"type": "integer", "examples": [7]}),
        ({"type": "string", "required": False}, TEXT),
        ({"type": "string", "enum": None}, TEXT),
        ({"type": "object", "properties": []}, {"type": "object", "properties": {}}),
        ({"type": "ARRAY", "items": {"type": "float"}}, {"type": "array", "items": {"type": "number"}}),
        ({"type": "any"}, {}),
        ({"type": "string", "maxLength": "80"}, {"type": "string", "maxLength": 80}),
        ({"type": "number", "default": "5"}, {"type": "number", "default": 5}),
        ({"type": "array", "default": ""}, {"type": "array"}),
        ({"$ref": "#/components/schemas/Gone", "description": "A page."}, {"description": "A page."}),
    ],
)
def test_an_argument_is_read_as_it_was_meant(given, meant):
    assert imported({"properties": {"a": given}}) == {"properties": {"a": meant}}


def test_an_argument_that_calls_itself_required_is_required():
    inner = {"required": True, "properties": {"c": TEXT | {"required": True}}}
    schema = imported({"properties": {"a": TEXT | {"required": True}, "b": inner, "d": TEXT}, "required": ["d", "a"]})
    assert schema["required"] == ["d", "a", "b"]
    assert schema["properties"] == {"a": TEXT, "b": {"properties": {"c": TEXT}, "required": ["c"]}, "d": TEXT}


def test_definitions_from_an_openapi_document_are_followed():
    def query(definitions):
        return {"Query": {"properties": {"q": {"$ref": f"{definitions}Text"}}}, "Text": TEXT}

    schema = imported({"$ref": "#/components/schemas/Query", "components": {"schemas": query("#/components/schemas/")}})
    assert schema == {"$ref": "#/$defs/Query", "$defs": query("#/$defs/")}


def test_a_schema_that_a_suite_can_hold_is_left_alone():
    named_like_keywords = {"required": {"type": "boolean", "default": None}, "type": TEXT, "items": True}
    schema = {"properties": named_like_keywords | {"n": {"maximum": 2**53 - 1, "exclusiveMaximum": True}}}
    assert imported(schema) == schema
