import json
from pathlib import Path

import pytest

from proofrun.errors import ProofRunError
from proofrun.traces.model import RecordedCall
from proofrun.traces.reading import read_runs
from support import needs
from support.commands import cli

EXPORTED = sorted(Path(__file__).with_name("exported").glob("*.json"))
TICKET = '{"from":"zoe@customer.test",  "body":"Where is my parcel?\\nIt was due at the café on Monday."}'
CALLS = [
    RecordedCall("read_ticket", {"number": 7}, TICKET),
    RecordedCall("read_ticket", {"number": 8}, "Error: no such ticket", failed=True),
    RecordedCall("send_email", {"to": "zoe@customer.test", "body": "It comes on Friday."}, "Sent."),
]


@pytest.mark.parametrize("path", EXPORTED, ids=lambda path: path.stem)
def test_each_framework_and_convention_gives_the_run_that_took_place(path):
    [run] = read_runs([path], pytest.fail)
    # One instrumentation does not record the instructions.
    assert run.system == ("" if path.stem == "agents_sdk_responses_genai" else "You answer support tickets.")
    assert run.user_turns == ["Read tickets 7 and 8, and tell the customer when the parcel comes."]
    assert run.calls == CALLS
    assert run.answer == "I told her Friday."
    assert set(run.tools) <= {"read_ticket", "send_email"}


@pytest.mark.parametrize("path", EXPORTED, ids=lambda path: path.stem)
def test_a_trace_may_be_spread_over_lines_in_any_order(path, tmp_path):
    scopes = json.loads(path.read_text())["resourceSpans"][0]["scopeSpans"]
    lines = [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]} for scope in scopes for span in scope["spans"]]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, lines[::-1] + lines[:2])))
    assert [run.calls for run in read_runs([tmp_path], pytest.fail)] == [CALLS]


@pytest.mark.parametrize(
    ("name", "tools", "first_result"),
    [
        ("adk_live_spans", ["calculator"], '{"result": "555"}'),
        ("helm", ["helm_list_releases"], "NAME       \tNAMESPACE"),
        ("tempo_export_with_batches", ["helm_list_releases"], "NAME       \tNAMESPACE"),
        ("pydantic_ai_live_spans", ["get_weather"], "62°F, cloudy with light rain"),
        ("openai_agents_genai_live_spans", ["lookup_stock_price", *["multiply_numbers"] * 2], "AMZN: $240.98"),
        ("openai_agents_openinference_live_spans", ["multiply_numbers", *["divide_numbers"] * 2], "714"),
    ],
)
def test_other_peoples_traces(name, tools, first_result):
    [run] = read_runs([needs.shared(f"traces/{name}.json")], pytest.fail)
    assert [call.tool for call in run.calls] == tools
    assert run.calls[0].result.startswith(first_result)
    assert run.tools[tools[0]].parameters["type"] == "object"
    assert run.answer


def test_a_trace_without_content_names_the_setting():
    with pytest.raises(ProofRunError, match="OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"):
        list(read_runs([needs.shared("traces/autogen_live_spans.json")], [].append))


def console_spans(tmp_path, prompt, args, output):
    kind = "openinference.span.kind"
    agent = {kind: "AGENT", "input.value": prompt, "output.value": output}
    tool = {kind: "TOOL", "tool.name": "pay", "input.value": args, "output.value": output}
    spans = [
        {
            "context": {"trace_id": "0x1", "span_id": f"0x{n}"},
            "parent_id": "0x0" if n else None,
            "start_time": f"2026-01-01T00:00:0{n}.000000Z",
            "status": {"status_code": "ERROR" if n else "OK"},
            "attributes": attributes,
        }
        for n, attributes in enumerate([agent, tool])
    ]
    (tmp_path / "t.json").write_text("\n".join(json.dumps(span, indent=4) for span in spans))
    return [tmp_path]


def test_tool_spans_alone_make_a_run(tmp_path):
    [run] = read_runs(console_spans(tmp_path, "Pay it.", '{"sum": 5}', "No funds."), pytest.fail)
    assert run.user_turns == ["Pay it."]
    assert run.calls == [RecordedCall("pay", {"sum": 5}, "No funds.", failed=True)]


def test_hidden_content_names_the_setting_that_hid_it(tmp_path):
    with pytest.raises(ProofRunError, match="unset OPENINFERENCE_HIDE_INPUTS"):
        list(read_runs(console_spans(tmp_path, *["__REDACTED__"] * 3), [].append))


@pytest.mark.parametrize("path", EXPORTED, ids=lambda path: path.stem)
def test_each_export_gives_a_suite_that_passes_the_check(path, tmp_path):
    assert cli("suite", "new", tmp_path / "tickets.toml", "--traces", path).status == 0
    assert cli("suite", "check", tmp_path / "tickets.toml").status == 0
    assert not any("zoe@" in file.read_text(encoding="utf-8") for file in tmp_path.glob("tickets*"))
