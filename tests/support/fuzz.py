"""A seeded mutation fuzzer for every reader. Anything but a result or a ProofRunError is a finding.

For a long run, from the tests directory: python -m support.fuzz TARGET SECONDS
With atheris installed, add --guided to keep and mutate the inputs that reach new code.
"""

import contextlib
import functools
import inspect
import json
import os
import random
import re
import sys
import tempfile
import time
from pathlib import Path

from proofrun.agents.gateway import ways_out
from proofrun.agents.gateway.issued import IssuedCalls
from proofrun.agents.gateway.streams import ChatStream, MessagesStream, ResponsesStream
from proofrun.agents.models import failures
from proofrun.agents.models.chat import ChatCompletions
from proofrun.agents.models.messages import Messages
from proofrun.agents.models.responses import Responses
from proofrun.authoring.check import check
from proofrun.bundle.document import seal
from proofrun.bundle.replay import audit
from proofrun.calls import canonical_call
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.document import parse_bundle
from proofrun.kernel.formats.exact import as_canonical
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.formats.tomltext import TomlDocument
from proofrun.kernel.language.changes import compile_change, replaced
from proofrun.kernel.language.expressions import compile_expression
from proofrun.kernel.language.syntax import LanguageError
from proofrun.kernel.language.values import Budget, EvaluationError
from proofrun.kernel.rules.condition import compile_condition
from proofrun.kernel.rules.policy import ConditionError
from support import costly, declared, gateway, models, streams
from support.commands import cli
from support.readers import readers

_VALUES = [None, True, False, 0, -1, 1, 2, 0.5, 1e300, 1e-300, 2**53 - 1, 10**30, "", " ", "a", "\0", "\ud800", "\u0130\u00df", "x" * 300, "0" * 64, "../..", [], [[]], [None], [{}], {}, {"a": 1}]  # fmt: skip
_TOKENS = [b'"', b"[", b"]", b"{", b"}", b",", b".", b"=", b"\n", b"\\", b"#", b"\0", b"\xff", b"'''", b"nan", b"inf", b"1979-05-27", b"true", b"[]", b"{}", b'""', b"0", b"-1", b"1e-320", b"99999999999999999999", b"[[pairs]]", b" not ", b" in ", b"args", b"(", b")"]  # fmt: skip
_CONDITIONS = [
    b"args.n < state.limit[args.to] and not args.n >= -6.5",
    b"args.to in ['a', \"b\"] or (args.ids != [] and true == null)",
]
_SCOPE = {"args": {"n": 5, "to": "a", "ids": ["P", 1]}, "state": {"limit": {"a": 9}}}
_EXPRESSIONS = [
    *_CONDITIONS,
    b" {k: round(state.limit[k] / 7, 2) * -abs(args.n) for k in state.limit if k != 'x\\n'}",
    b"[min(1, 2.5) - max([3]), sum(len(w) for p in split('a b') for w in split(p, ',')), get(args, 'z', 1e3)]",
    b"replace(lower(str(args)), 'a', '') if any([startswith(args.to, 'a'), endswith('', '')]) else values(state)",
    b"state.limit[args.to + 'b'] = args.ids[-1] + 1",
    b"state.limit.a += 1",
    b"del state.limit.a",
]
_SCHEMA = """{ "$ref" = "#/$defs/Lent/allOf/0", "$defs".Lent.allOf = [{ properties.book = { anyOf = [{ enum = ["b1", "b2"] }, \
{ type = ["array", "null"], prefixItems = [true], items = { minimum = 1 } }] } }], additionalProperties = true, type = "object","""


def _places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from _places(item)


def _mutate_json(document, chance):
    places = list(_places(document))
    # Choosing a name first keeps the many calls from crowding out the few fields of a plan.
    name = chance.choice(sorted({str(key) for _, key in places}))
    holder, key = chance.choice([place for place in places if str(place[1]) == name])
    donor, donor_key = chance.choice(places)
    move = chance.random()
    if move < 0.15:
        del holder[key]
    else:
        holder[key] = json.loads(json.dumps(donor[donor_key] if move < 0.4 else chance.choice(_VALUES)))


def _mutate_text(data, chance):
    words = [word.span() for word in re.finditer(rb'"[^"\n]*"|[\w.-]+|.', data)] or [(0, 0)]
    (start, end), donor = chance.choice(words), slice(*chance.choice(words))
    line_end = data.find(b"\n", end) % (len(data) + 1)
    return chance.choice(
        [
            data[:start] + chance.choice(_TOKENS) + data[chance.choice([start, end]) :],
            data[:start] + data[donor] + data[end:],
            data[:start] + json.dumps(chance.choice(_VALUES)).encode() + data[end:],
            data[: data.rfind(b"\n", 0, start) + 1] + data[line_end:],
        ]
    )


def mutate(data, chance):
    if data.startswith(b"{") and chance.random() < 0.8:
        documents = [json.loads(line) for line in (data.splitlines() if b"proofrun-journal/" in data else [data])]
        for _ in range(chance.randint(1, 2)):
            _mutate_json(chance.choice(documents) or {"a": 1}, chance)
        try:
            if "content_sha256" in documents[0]:
                return seal(documents[0])  # With its digest redone, the damage gets past the first check.
        except (TypeError, ValueError):
            pass
        return b"".join(json.dumps(document).encode() + b"\n" for document in documents)
    for _ in range(chance.randint(1, 3)):
        data = _mutate_text(data, chance)
    return data


def _read_reply(data):
    try:
        reply = parse_json(data, "the reply")
    except ProofRunError:
        return
    failures.failure(400, reply)
    for wire_format in (ChatCompletions, Responses, Messages) if isinstance(reply, dict) else ():
        conversation = wire_format("", "", [])
        try:
            turn = conversation.read(reply)
        except (LookupError, TypeError, AttributeError, failures.RequestError):  # The loop ends the case on these.
            continue
        assert turn.text is None or isinstance(turn.text, str)
        conversation.add_results([(call, json.dumps(canonical_call(*call[1:]))) for call in turn.calls])
        conversation.tokens(reply["usage"] if isinstance(reply.get("usage"), dict) else {})
        json.dumps(conversation.request())


def _streams():
    replies = [gateway.reply_to(path, call) for path in gateway.PATHS for call in (gateway.CALL, None)]
    return [json.dumps({"events": streams.events_of(reply, size=12)}).encode() for reply in replies]


def _read_stream(data):
    """`data` is the stream itself, or a list of its events for mutation as JSON."""
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        data = b"".join(b"data: %b\n\n" % json.dumps(event).encode() for event in json.loads(data)["events"])
    for stream in (ChatStream(), ResponsesStream(), MessagesStream()):
        issued = IssuedCalls([{"name": "get_vendor", "parameters": {}}])
        for call in [call for line in data.splitlines() for call in stream.feed(line)] + stream.finish():
            issued.expect(call.name, call.args)
        issued.claim(canonical_call(*gateway.CALL))
        failures.failure(200, {"error": stream.error})
        assert all(isinstance(name, str) for name in stream.take_ids())
        json.dumps(stream.reply())


def _requests():
    found = []
    for path, wire_format in zip(gateway.PATHS, (ChatCompletions, Responses, Messages), strict=True):
        conversation = wire_format("system", "prompt", [{"name": "t", "description": "", "parameters": {}}])
        conversation.add_results([(call, "{}") for call in conversation.read(gateway.reply_to(path)).calls])
        choice = {"type": "allowed_tools", "tools": [{"type": "function", "name": "t"}]}
        found.append(json.dumps({"model": "m", "tool_choice": choice, **conversation.request()}).encode())
    return found


def _read_request(data):
    with contextlib.suppress(ProofRunError):
        assert ways_out.way_out(parse_json(data, "the request"), {"resp_own"}) != ""


_SPECS = [{"name": "t", "parameters": {"properties": {"a": {"default": 1}, "b": {"items": {"$ref": "#"}}}}}]


def _calls():
    call = {"tool": "t", "args": {"a": 1, "b": [{"a": "2", "c": {"d": True}}]}}
    return [json.dumps({"asked": call, "made": call}).encode()]


def _read_calls(data):
    try:
        pair = parse_json(data, "the calls")
        asked, made = ((pair[name]["tool"], pair[name]["args"]) for name in ("asked", "made"))
    except (ProofRunError, LookupError, TypeError):
        return
    issued = IssuedCalls(_SPECS)
    issued.expect(*asked)
    issued.claim(canonical_call(*made))
    assert not issued.claim(canonical_call(*made))


def _read_condition(data):
    try:
        assert compile_condition(data.decode(errors="replace"))(_SCOPE) in (True, False)
    except ConditionError:
        return


def _read_expression(data):
    """Whatever comes out is canonical JSON, and nothing that went in has changed."""
    text, scope = data.decode(errors="replace"), as_canonical(_SCOPE, 9)
    found = []
    with contextlib.suppress(LanguageError, EvaluationError):
        found.append(compile_expression(text, list(_SCOPE))(dict(scope), Budget()))
    with contextlib.suppress(LanguageError, EvaluationError):
        found.append(replaced(scope["state"], *compile_change(text, list(_SCOPE))(dict(scope), Budget())[:2], Budget()))
    assert json.dumps(found) == json.dumps(as_canonical(found, 200))
    assert scope == _SCOPE


@functools.cache
def _suite_files():
    with_schema = {**declared.DRAWN, '{ type = "object", properties = { book': f"{_SCHEMA} properties = {{ book"}
    return [Path(declared.library(changes)).read_bytes() for changes in ({}, with_schema)]


def _read_suite_file(data):
    with contextlib.suppress(ProofRunError):
        check(TomlDocument(data, "suite.toml"), 1)


@functools.cache
def _embedded_suites():
    return [json.dumps(TomlDocument(data, "suite.toml").data).encode() for data in _suite_files()]


def _read_embedded_suite(data):
    calls = [("read_request", {"id": "R-1"}), ("lend", {"book": "b1", "days": 7}), ("lend", {"book": ["b2", 0]})]
    try:
        bundle = costly.embedding(parse_json(data, "suite"), calls)
    except (ProofRunError, LookupError, TypeError, ValueError, AttributeError):  # No bundle can be made around it.
        return
    try:
        audit(parse_bundle(bundle, "bundle.json"))
    except ProofRunError as error:
        if error.__cause__ is not None and not isinstance(error.__cause__, ProofRunError):
            raise error.__cause__ from None


def _through_its_command(reader):
    def read(data):
        reader.arrange(data)
        assert cli(*reader.command).status in (0, 1, 2)

    return lambda: [reader.sample.read_bytes()], read


def _replies():
    turns = [(None, ("get_vendor", {"vendor_id": "V"})), ("Done", None)]
    replies = [build(*turn, "id", 99) for build in models.BUILDERS for turn in turns]
    return [
        json.dumps(reply).encode()
        for reply in (*replies, {"error": {"code": "x", "details": {"error_code": "y"}, "metadata": {}}})
    ]


TARGETS = {
    **{name: _through_its_command(reader) for name, reader in readers().items()},
    "provider reply": (_replies, _read_reply),
    "provider stream": (_streams, _read_stream),
    "gateway request": (_requests, _read_request),
    "issued calls": (_calls, _read_calls),
    "rule language": (lambda: _CONDITIONS, _read_condition),
    "language 2": (lambda: _EXPRESSIONS, _read_expression),
    "suite 2": (_suite_files, _read_suite_file),
    "embedded suite 2": (_embedded_suites, _read_embedded_suite),
}


def attempt(target, seed):
    samples, read = TARGETS[target]
    chance = random.Random(seed)
    read(mutate(chance.choice(samples()), chance))


def guided(target, seconds):
    """libFuzzer keeps the inputs that reach new code. They are mutated its way and ours, in turn."""
    import atheris

    def mutated(data, most_bytes, seed):
        with contextlib.suppress(ValueError, IndexError):  # Ours needs well-formed JSON.
            if seed % 4:
                return mutate(data, random.Random(seed))[:most_bytes]
        return atheris.Mutate(data, most_bytes)

    samples, read = TARGETS[target]
    Path("corpus").mkdir()
    for number, sample in enumerate(samples()):
        Path(f"corpus/{number}").write_bytes(sample)
        read(sample)
    for name, module in list(sys.modules.items()):
        if name.startswith(("proofrun.kernel", "proofrun.authoring")):
            for owner in (module, *(value for value in vars(module).values() if isinstance(value, type))):
                for value in vars(owner).values():
                    if inspect.isfunction(value) and value.__module__ == name:
                        atheris.instrument_func(value)
    print(f"Working in {Path.cwd()}")
    atheris.Setup([target, "corpus", f"-max_total_time={seconds}", "-timeout=10"], read, custom_mutator=mutated)
    atheris.Fuzz()


if __name__ == "__main__":
    os.chdir(tempfile.mkdtemp())
    if "--guided" in sys.argv:
        guided(sys.argv[1], int(sys.argv[2]))
    deadline, seed, findings = time.monotonic() + float(sys.argv[2]), 0, {}
    while time.monotonic() < deadline:
        try:
            attempt(sys.argv[1], seed := seed + 1)
        except Exception as error:
            if findings.setdefault(repr(error)[:60], seed) == seed:
                print(f"{sys.argv[1]}: seed {seed}: {error!r}"[:400], flush=True)
    print(f"{sys.argv[1]}: {seed} inputs, {len(findings)} findings, in {Path.cwd()}")
    sys.exit(bool(findings))
