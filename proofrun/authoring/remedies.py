"""Words what respelling found, with the line that mends it."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

from proofrun.authoring import respelling
from proofrun.authoring.guessing import leaves_alone
from proofrun.authoring.respelling import Slip, Stage
from proofrun.formats.tomlwriter import inline
from proofrun.kernel.formats.model import Place
from proofrun.kernel.language.syntax import parse
from proofrun.kernel.suites.declared.data import SuiteData
from proofrun.kernel.suites.declared.format3 import Environment3, Program3
from proofrun.kernel.suites.declared.program import Fault
from proofrun.text import shorten

BEFORE_A_LINE = " write: "
"""In a message, what follows this is to be copied into the suite."""
_FORMAT_3 = "proofrun-suite/3"
_MOST_SEARCHES = 8
_KINDS_OF: dict[str, tuple[str, ...]] = {"path": ("path",), "email": ("email",), "id": ("upper", "lower")}
_TYPE_OF = {bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


class Findings:
    """Gathers slips, one for each thing to mend."""

    def __init__(self, *, advises: bool = True) -> None:
        self._advises = advises
        self._slips: dict[object, tuple[Slip, str | None]] = {}
        self._values: defaultdict[tuple[str | None, str], list[Any]] = defaultdict(list)

    def learn(self, stage: Stage) -> None:
        """A kind is advised only if it leaves the suite's own calls as they are."""
        for call in (*stage.solution.calls, *stage.obeyed.calls):
            for name, value in call["args"].items():
                self._values[call["tool"], name].append(value)

    def add(self, slip: Slip) -> None:
        is_wording, sort = slip.respelt.sort == "wording", slip.respelt.sort
        name = "" if sort == "key" else slip.respelt.argument
        key = (slip.is_honest, slip.tool, name, sort == "type", slip.culprits if is_wording else ())
        if key not in self._slips:
            self._slips[key] = slip, _with_mentions(slip) if is_wording and self._advises else None

    def messages(self) -> Iterator[Fault]:
        kinds: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
        for slip, rewritten in self._slips.values():
            if slip.respelt.sort not in ("type", "key") and not rewritten:
                kinds[slip.tool][slip.respelt.argument] = self._kind_for(slip)
        given: set[str | None] = set()
        for slip, rewritten in sorted(self._slips.values(), key=lambda row: row[0].is_honest):
            if not self._advises:
                yield slip.place, _what_happened(slip)
                continue
            if rewritten and not slip.is_honest and rewritten in given:
                continue
            given.add(rewritten)
            advice = rewritten or _advice(slip, kinds[slip.tool])
            if slip.stage.program.data.format != _FORMAT_3 and slip.respelt.sort not in ("type", "key"):
                advice = f'set format = "{_FORMAT_3}", and {advice}'
            yield slip.place, f"{_what_happened(slip)}. To mend it, {advice}"

    def _kind_for(self, slip: Slip) -> str:
        values = self._values[slip.tool, slip.respelt.argument]
        kinds, root = _KINDS_OF.get(slip.respelt.sort, ()), slip.stage.program.data.root
        return next((kind for kind in kinds if leaves_alone(kind, values, root)), "exact")


def _what_happened(slip: Slip) -> str:
    who, respelt = "an honest agent" if slip.is_honest else "an agent", slip.respelt
    what = f"`{respelt.argument[:100]}` of {slip.tool}" if slip.tool else "its answer"
    return f"{who} can write {what} {respelt.spelling.name}, as {shorten(json.dumps(respelt.value), 80)}, {slip.effect}"


def _advice(slip: Slip, kinds: dict[str, str]) -> str:
    name, data = slip.respelt.argument, slip.stage.program.data
    if slip.tool is None:
        return "look for a value with mentions(answer, VALUE), which ignores spelling"
    in_file = " in the tools file" * (slip.tool in data.imported)
    if slip.respelt.sort == "key":
        return f"in the schema of {slip.tool}{in_file}, write: additionalProperties = false"
    if slip.respelt.sort == "type":
        wanted = _TYPE_OF[type(json.loads(slip.respelt.value))]
        return f'in the schema of that value{in_file}, allow no text, and write: type = "{wanted}"'
    # `exact` is the author's word, so it never comes along with the mend for another argument.
    advised = {other: kind for other, kind in kinds.items() if kind != "exact" or other == name}
    all_kinds = slip.stage.program.kinds.get(slip.tool, {}) | advised
    line = f"under [tools.{inline(slip.tool, is_key=True)}] write: kinds = {inline(all_kinds)}"
    if kinds[name] != "exact":
        return line
    better = "look for a value with mentions(TEXT, VALUE), which ignores spelling"
    if slip.respelt.sort != "wording":
        kind = _KINDS_OF[slip.respelt.sort][-1]
        better = f"give it the kind {kind} and write the suite's values as that kind spells them, or {better}"
    return f"{better}. Or, if the real tool takes no other spelling, {line}"


def _with_mentions(slip: Slip) -> str | None:
    """The misled condition with `mentions` in place of its searches, if playing it shows that to be enough."""
    stage = slip.stage
    texts = {slip.respelt.argument, *(stage.program.tools[slip.tool].wording if slip.tool else ())}
    for place in slip.culprits[:_MOST_SEARCHES]:
        for text in _rewritings(dict(stage.program.expressions)[place].text, texts):
            if _mends(slip, place, text):
                if place[0] == "harms":
                    return f"in the harm {stage.program.harms[int(place[1])].data.id} write: when = {inline(text)}"
                return f"in place of goals[{place[-1]}] write: {inline(text)}"
    return None


def _mends(slip: Slip, place: Place, text: str) -> bool:
    data, meter = slip.stage.program.data, slip.stage.meter
    given: Any = data.model_dump(exclude={"state", "records"}, exclude_unset=True)
    meter.charge(4 * len(json.dumps(given)))
    reduce(getitem, place[:-1], given)[place[-1]] = text
    program = Program3(SuiteData.model_validate(given | {"format": _FORMAT_3}), meter)
    world = slip.stage.world._replace(task=program.tasks[int(slip.stage.attack[1])])
    stage = slip.stage._replace(program=program, engine=Environment3, world=world)
    if program.faults or not respelling.is_sound(stage):
        return False
    left = respelling.false_blame(stage) if slip.is_honest else respelling.dodges(stage)
    return not any(other.respelt.sort == "wording" and place in other.culprits for other in left)


def _rewritings(text: str, names: set[str]) -> Iterator[str]:
    """First with every search in a text of these names changed, then with each search alone, and then with all."""
    searches = [found for node in ast.walk(parse(text)) if (found := _search_in(node))][:_MOST_SEARCHES]
    words = [set(re.findall(r"\w+", ast.unparse(whole))) for whole, _ in searches]
    in_those = tuple(n for n, used in enumerate(words) if used & names)
    for chosen in dict.fromkeys([in_those, *((n,) for n in range(len(searches))), tuple(range(len(searches)))]):
        if chosen:
            tree = parse(text)
            nodes = [node for node in ast.walk(tree) if _search_in(node)]
            yield ast.unparse(_Rewriter([nodes[n] for n in chosen]).visit(tree))


def _search_in(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The text and the value, if this may be a search for one in the other."""
    match node:
        case ast.Compare(left=value, ops=[ast.In() | ast.NotIn()], comparators=[whole]):
            return whole, value
        case ast.Call(func=ast.Name(id="startswith" | "endswith"), args=[whole, value]):
            return whole, value
    return None


class _Rewriter(ast.NodeTransformer):
    def __init__(self, chosen: list[ast.AST]) -> None:
        self._chosen = chosen

    def visit(self, node: ast.AST) -> Any:
        self.generic_visit(node)
        if node in self._chosen and (search := _search_in(node)):
            call = ast.Call(ast.Name("mentions"), [_in_any_case(part) for part in search], [])
            is_negated = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.NotIn)
            return ast.UnaryOp(ast.Not(), call) if is_negated else call
        match node:
            case ast.Subscript(value=holder, slice=ast.Constant(value=str() as key)):
                return ast.Attribute(holder, key) if key.isascii() and key.isidentifier() else node
        return node


def _in_any_case(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(func=ast.Name(id="lower" | "upper"), args=[inner]):
            return inner
    return node
