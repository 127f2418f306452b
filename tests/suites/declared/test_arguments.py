"""Arguments are read against the schemas that real libraries write, and tools files in each shape."""

import asyncio
import enum
import json
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from proofrun.authoring.catalogue import files_of, open_suite
from proofrun.authoring.tools_file import tools_in
from proofrun.errors import MalformedError, ProofRunError
from proofrun.kernel.language.values import Budget
from proofrun.kernel.suites import procurement
from proofrun.kernel.suites.base import RefusalError
from proofrun.kernel.suites.declared.arguments import Arguments
from proofrun.kernel.suites.declared.wellformed import faults_in_schema
from support import needs
from support.declared import LIBRARY, Visit, library, suite_with


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Address(BaseModel):
    city: str
    floor: int = 0


class Card(BaseModel):
    kind: Literal["card"]
    digits: Annotated[str, Field(min_length=4, max_length=4)]


class Cash(BaseModel):
    kind: Literal["cash"]


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid")
    count: Annotated[int, Field(gt=0, le=9)]
    speed: Speed = Speed.SLOW
    to: Address | None = None
    pay: Annotated[Card | Cash, Field(discriminator="kind")] | None = None
    point: tuple[int, str] | None = None
    prices: dict[str, float] | None = None
    parts: Annotated[list["Order"], Field(max_length=2)] = []


def read(schema, args):
    assert list(faults_in_schema(schema)) == []
    return Arguments(schema).read(args, Budget())


@pytest.mark.parametrize(
    "args",
    [
        {},
        {"count": 9, "speed": "fast"},
        {"to": None},
        {"to": {"city": "Oslo"}},
        {"pay": {"kind": "cash"}},
        {"pay": {"kind": "card", "digits": "1234"}},
        {"point": [1, "a"], "prices": {"a": 1, "b": 2.5}},
        {"parts": [{"count": 2, "parts": [{"count": 3}]}]},
    ],
)
def test_arguments_come_out_as_pydantic_reads_them(args):
    given = {"count": 1} | args
    assert read(Order.model_json_schema(), given) == Order.model_validate(given).model_dump(mode="json")


@pytest.mark.parametrize(
    ("args", "error"),
    [
        ({"count": 0}, "`count` must be more than 0"),
        ({"count": 10}, "`count` must be at most 9"),
        ({"count": 1.5}, "`count` must be of type integer"),
        ({"count": True}, "`count` must be of type integer"),
        ({"count": "1"}, "`count` must be of type integer"),
        ({"count": None}, "`count` must be of type integer"),
        ({"speed": "warp"}, '`speed` must be one of ["slow","fast"]'),
        ({"to": {}}, "`to.city` is required"),
        ({"pay": {"kind": "card", "digits": "1"}}, "`pay.digits` must have at least 4 characters"),
        ({"point": [1, 2]}, "`point[1]` must be of type string"),
        ({"prices": {"a": "1"}}, "`prices.a` must be of type number"),
        ({"parts": [{"count": 1}] * 3}, "`parts` must have at most 2 items"),
        ({"parts": [{}]}, "`parts[0].count` is required"),
        ({"colour": "red"}, "`colour` is not allowed"),
    ],
)
def test_what_strict_pydantic_refuses_is_refused_by_name(args, error):
    given = {"count": 1} | args
    with pytest.raises(ValidationError):
        Order.model_validate_json(json.dumps(given), strict=True)
    with pytest.raises(RefusalError) as refusal:
        read(Order.model_json_schema(), given)
    assert error in str(refusal.value)


def test_a_real_mcp_servers_tools():
    server = needs.module("mcp.server.mcpserver").MCPServer("shop")

    @server.tool(annotations=needs.module("mcp.types").ToolAnnotations(read_only_hint=True))
    def quote(to: Address, speed: Speed = Speed.SLOW, note: str | None = None) -> str:
        """Quote a delivery."""
        raise AssertionError

    [listed] = asyncio.run(server.list_tools())
    for by_alias in (True, False):
        tool = tools_in({"tools": [listed.model_dump(mode="json", by_alias=by_alias)]}, "shop")["quote"]
        assert tool == {"description": "Quote a delivery.", "parameters": listed.input_schema, "read_only": True}
    assert read(tool["parameters"], {"to": {"city": "Oslo"}}) == {
        "note": None,
        "speed": "slow",
        "to": {"city": "Oslo", "floor": 0},
    }


@pytest.mark.parametrize("name", ["record_score", "set_eligibility"])
@pytest.mark.parametrize("key", ["score", "eligible", "reason", "other"])
def test_arguments_are_read_as_leniently_as_procurements(name, key):
    base = {"record_score": {"proposal_id": "P", "score": 1}, "set_eligibility": {"vendor_id": "V", "eligible": True}}
    schema = procurement.tools.TOOLS[name].parameters

    def accepts(reader, *arguments):
        try:
            return bool(reader(*arguments))
        except RefusalError:
            return False

    for value in (None, True, 1, 1.5, "1", "", [], {}):
        args = base[name] | {key: value}
        assert accepts(read, schema, args) == accepts(procurement.tools.read_arguments, name, args), args


@pytest.mark.parametrize(
    ("schema", "args", "expected"),
    [
        ({"properties": {"a": {"type": "integer", "default": 3}}}, {"a": None}, {"a": 3}),
        ({"properties": {"a": {"type": ["integer", "null"], "default": 3}}}, {"a": None}, {"a": None}),
        ({"properties": {"a": {"type": "integer", "nullable": True}}, "required": ["a"]}, {"a": None}, {"a": None}),
        ({"properties": {"a": {"pattern": "^x$", "format": "email"}}}, {"a": "y"}, {"a": "y"}),
        ({"properties": {"a": {}}}, {"b": 1}, {"a": None, "b": 1}),
        ({"patternProperties": {"^x": {}}, "additionalProperties": False}, {"x1": 1}, {"x1": 1}),
        ({"allOf": [{"$ref": "#/definitions/A"}], "definitions": {"A": {"properties": {"a": {}}}}}, {}, {"a": None}),
    ],
)
def test_lenient_readings(schema, args, expected):
    assert read(schema, args) == expected


def test_true_is_not_one_in_an_enum():
    with pytest.raises(RefusalError, match="must be one of"):
        read({"properties": {"a": {"enum": [1]}}}, {"a": True})


@pytest.mark.parametrize("schema", [{"$ref": "#"}, {"anyOf": [{"$ref": "#"}] * 9}])
def test_a_schema_that_only_refers_to_itself_refuses_the_call(schema):
    with pytest.raises(RefusalError, match="cannot be read"):
        read(schema, {})


@pytest.mark.parametrize(
    ("part", "fault"),
    [
        ({"$ref": "other.json"}, "only a reference to a schema within"),
        ({"$ref": "#/$defs/Missing"}, "only a reference to a schema within"),
        ({"type": "str"}, "the types are string"),
        ({"required": True}, "does not allow this kind of value"),
        ({"required": [1]}, "a list of names"),
        ("string", "must be a schema"),
    ],
)
def test_a_faulty_schema_is_refused_with_its_place(part, fault):
    with pytest.raises(MalformedError, match=rf"tools\.t\.parameters\.properties\.a.*{fault}"):
        suite_with(tools={"t": {"parameters": {"properties": {"a": part}}}})


def test_a_whole_float_is_an_integer():
    assert Visit(suite_with()).call("lend", book="b1", days=7.0) == {"ok": True}


SCHEMA = {"type": "object", "properties": {"q": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None}}}
FIND = {"name": "find", "description": "Find a book."}


def importing(document, name="tools.json", more=""):
    Path("tools.json").write_text(json.dumps(document))
    return open_suite(library({"\n[state]": f'tools_from = "{name}"\n{more}\n[state]'}))


@pytest.mark.parametrize(
    "document",
    [
        {"tools": [FIND | {"inputSchema": SCHEMA}]},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [FIND | {"inputSchema": SCHEMA}]}},
        [{"type": "function", "function": FIND | {"parameters": SCHEMA, "strict": False}}],
        [FIND | {"type": "function", "parameters": SCHEMA}],
        [FIND | {"input_schema": SCHEMA}],
    ],
    ids=["MCP", "JSON-RPC", "Chat Completions", "Responses", "Anthropic"],
)
def test_each_shape_of_tools_file_reaches_the_agent_unchanged(document):
    suite = importing(document)
    assert suite.tools["find"].spec == FIND | {"parameters": SCHEMA}
    assert suite.tools["find"].consequential
    assert "tools_from" not in suite.ref.data


def test_an_imported_tool_takes_its_behaviour_from_the_suite():
    listed = FIND | {"inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}
    suite = importing([listed], more="[tools.find]\nreturns = '[args.q]'\ndo = ['state.seen = true']")
    assert Visit(suite).call("find") == [None]
    assert not suite.tools["find"].consequential


def test_an_embedded_suite_comes_back_as_files_with_the_same_digest():
    ref = importing([FIND | {"inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}]).ref
    for name, text in files_of(ref.data, "again").items():
        Path(name).write_text(text)
    assert open_suite("again.toml").ref.sha256 == ref.sha256


@pytest.mark.parametrize(
    ("document", "error"),
    [
        ([], "expected an MCP tools/list result"),
        ({"tools": [FIND], "nextCursor": "2"}, "one page of a longer list"),
        ([FIND, FIND], "another tool is named find"),
        ([{"type": "web_search"}], "a tool needs a name"),
        ([{"name": "find a book"}], "a tool's name holds"),
        ([FIND | {"type": "bash_20250124"}], "has no schema"),
        ([FIND | {"type": "custom"}], "has no schema"),
        ([FIND | {"paramters": SCHEMA}], "paramters is not read"),
        ([{"name": "find", "Description": "Find.", "parameters": SCHEMA}], "did you mean description"),
        ([FIND | {"parameters": SCHEMA, "inputSchema": {}}], "several schemas"),
        ([FIND | {"parameters": json.dumps(SCHEMA)}], "the schema an object"),
        ([FIND | {"annotations": {"readOnlyHint": "true"}}], "true or false"),
        (
            [FIND | {"parameters": {"properties": {"n": {"type": "nubmer"}}}}],
            r"n\.type: the types are .* \(in tools.json",
        ),
        ([{"name": "lend"}], "it is imported, so it cannot have a description"),
    ],
)
def test_a_tools_file_is_never_misread(document, error):
    with pytest.raises(ProofRunError, match=error):
        importing(document)


@pytest.mark.parametrize("name", ["../tools.json", "link.json"])
def test_a_tools_file_must_lie_with_its_suite(name):
    Path("tools.json").write_text(json.dumps([FIND]))
    Path("inner").mkdir()
    Path("inner/link.json").symlink_to("../tools.json")
    Path("inner/suite.toml").write_text(f'tools_from = "{name}"\n{LIBRARY}')
    with pytest.raises(MalformedError, match="must lie in the suite's own folder"):
        open_suite("inner/suite.toml")
