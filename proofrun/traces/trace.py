"""Turns the spans of one trace into exchanges, so that a call which several spans show counts once."""

from collections import defaultdict, deque
from collections.abc import Iterator

from proofrun.errors import MalformedError
from proofrun.kernel.formats.jsontext import member
from proofrun.traces import adk, genai, openinference
from proofrun.traces.conversation import Call, Exchange, Item, Result, Said, text_of, unpacked
from proofrun.traces.model import ToolDefinition
from proofrun.traces.spans import Span

_PREFIXES = ("gen_ai.", "openinference.", "llm.", adk.PREFIX)
_AROUND_MODELS = ("invoke_agent", "invoke_workflow", "create_agent", "agent_handoff")


class NoContentError(MalformedError):
    """The instrumentation was not asked to record what was said."""


def is_about_agents(span: Span) -> bool:
    return any(name.startswith(_PREFIXES) for name in span.attributes)


def exchanges(spans: list[Span]) -> list[Exchange]:
    by_id = {span.id: span for span in sorted(spans, key=lambda span: span.start)}
    models: dict[str, Exchange] = {}
    outlines: dict[str, Exchange] = {}
    calls: dict[str, Call] = {}
    for span in by_id.values():
        given = span.attributes
        if made := adk.tool_call(given) or openinference.tool_call(given) or genai.tool_call(given):
            observed = made.observed or Result(made.id, None)
            calls[span.id] = made._replace(observed=observed._replace(failed=observed.failed or span.failed))
        elif found := adk.exchange(given) or openinference.exchange(given) or genai.exchange(given):
            (outlines if given.get("gen_ai.operation.name") in _AROUND_MODELS else models)[span.id] = found
        elif found := openinference.outline(given):
            outlines[span.id] = found
    _keep_innermost(models, calls, by_id)
    if not models and not any(made.args is not None for made in calls.values()):
        models = outlines if any(_calls_in(each) for each in outlines.values()) else {}
        if not models and (calls or not outlines):
            raise NoContentError(f"its spans hold no arguments or results. To record them, {_setting(spans)}")
    if any(_calls_in(each) for each in models.values()):
        found_in_order = _with_tool_spans(models, calls, by_id)
    else:
        found_in_order = [_from_tool_spans(list(models.values()) or list(outlines.values())[:1], calls, by_id)]
    described = {made.tool: tool for name, made in calls.items() if (tool := _definition(by_id[name]))}
    if any(each.tools for each in found_in_order):
        return found_in_order
    return [each._replace(tools=described) for each in found_in_order]


def _definition(span: Span) -> ToolDefinition | None:
    description = span.attributes.get("tool.description") or span.attributes.get("gen_ai.tool.description")
    schema = unpacked(span.attributes.get("tool.parameters"))
    if member(schema, "type") != "object":
        schema = None
    return ToolDefinition(text_of(description), schema) if description or schema else None


def _setting(spans: list[Span]) -> str:
    names = {name for span in spans for name in span.attributes}
    if "openinference.span.kind" in names:
        return openinference.SETTING
    return adk.SETTING if any(name.startswith(adk.PREFIX) for name in names) else genai.SETTING


def _calls_in(exchange: Exchange) -> list[Call]:
    return [item for item in exchange.request + exchange.reply if isinstance(item, Call)]


def _ancestors(name: str, spans: dict[str, Span]) -> Iterator[str]:
    seen = {name}
    while (parent := spans[name].parent) in spans and parent not in seen:
        name = str(parent)
        seen.add(name)
        yield name


def _keep_innermost(models: dict[str, Exchange], calls: dict[str, Call], spans: dict[str, Span]) -> None:
    """A framework and its client may both record a request. The client's has the bytes that the model got."""
    repeated = set()
    for name, inner in models.items():
        above = next((each for each in _ancestors(name, spans) if each in models or each in calls), None)
        if above is not None and (outer := models.get(above)):
            models[name] = inner._replace(reply=inner.reply or outer.reply, tools=outer.tools | inner.tools)
            repeated.add(above)
    for name in repeated:
        del models[name]


def _with_tool_spans(models: dict[str, Exchange], calls: dict[str, Call], spans: dict[str, Span]) -> list[Exchange]:
    """Gives each call that a model asked for what its tool's span saw, and adds the calls that code made."""
    asked_for = {made.tool for each in models.values() for made in _calls_in(each)}
    waiting: dict[str, deque[tuple[list[Item], int, Call]]] = defaultdict(deque)
    found: list[Exchange] = []
    early: list[Item] = []
    for name in spans:
        if exchange := models.get(name):
            found.append(exchange._replace(reply=early + exchange.reply))
            early = []
            for position, item in enumerate(found[-1].reply):
                if isinstance(item, Call) and item.by_model:
                    waiting[item.tool].append((found[-1].reply, position, item))
        elif (made := calls.get(name)) is None:
            continue
        elif candidates := waiting[made.tool]:
            likeness = [(bool(made.id) and each.id == made.id, each.args == made.args) for _, _, each in candidates]
            best = likeness.index(max(likeness))
            reply, position, asked = candidates[best]
            reply[position] = asked._replace(observed=made.observed)
            del candidates[best]
        elif made.tool not in asked_for and not any(each in calls for each in _ancestors(name, spans)):
            (found[-1].reply if found else early).append(made._replace(by_model=False))
    return found


def _from_tool_spans(models: list[Exchange], calls: dict[str, Call], spans: dict[str, Span]) -> Exchange:
    """The run of an agent whose model asks for no calls in a way that is recorded."""
    delegating = {
        above
        for name in calls
        for above in _ancestors(name, spans)
        if above in calls and calls[above].tool != calls[name].tool
    }
    items: list[Item] = [item for item in models[0].request if isinstance(item, Said)] if models else []
    for name, made in calls.items():
        repeats = any(above in calls and calls[above].tool == made.tool for above in _ancestors(name, spans))
        if name not in delegating and not repeats:
            items.append(made._replace(by_model=False))
    return Exchange(items, models[-1].reply if models else [], {})
