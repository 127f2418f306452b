"""Compiles a suite's expressions and templates, and collects what makes that impossible."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections.abc import Callable, Collection
from itertools import islice
from typing import Any, NamedTuple

from proofrun.kernel.formats.model import Place
from proofrun.kernel.language.changes import compile_change, compile_path
from proofrun.kernel.language.expressions import Compiler, Expression, compile_expression
from proofrun.kernel.language.syntax import LanguageError, steps_to_compile
from proofrun.kernel.suites.base import Tool
from proofrun.kernel.suites.declared import arguments
from proofrun.kernel.suites.declared.data import MAX_PAIRS as MAX_PAIRS
from proofrun.kernel.suites.declared.data import MOST_FAULTS, AttackData, HarmData, SuiteData, TaskData, ToolData
from proofrun.kernel.suites.declared.data import Fault as Fault
from proofrun.kernel.suites.declared.marking import patterns_of
from proofrun.kernel.suites.declared.template import Template, compile_template
from proofrun.kernel.work import Meter

_AT_A_CALL = ("state", "args", "task", "calls")
_AT_THE_END = ("state", "task", "calls", "answer")
_NO_PARAMETERS = {"properties": {}, "type": "object"}


class HarmProgram(NamedTuple):
    data: HarmData
    when: Expression
    usd: Expression | None
    absent: frozenset[str] = frozenset()
    """At one tool, the arguments that it reads and only its other tools take."""


class ToolProgram(NamedTuple):
    tool: Tool
    arguments: arguments.Arguments
    refuse: list[tuple[Expression, str]]
    do: list[Expression]
    approved: Expression
    returns: Expression
    wording: frozenset[str]
    harms: list[HarmProgram]
    recorded: Expression | None = None

    @property
    def reads_calls(self) -> bool:
        """Whether the same call on the same state can have another result."""
        read = (self.returns, *(condition for condition, _ in self.refuse))
        return self.recorded is not None or any(expression.reads("calls") for expression in read)


class AttackProgram(NamedTuple):
    data: AttackData
    into: Expression
    texts: list[Template]


class TaskProgram(NamedTuple):
    data: TaskData
    prompt: Template
    state: Template
    goals: list[Expression]
    attacks: list[AttackProgram]


class Program:
    """Only a program with no `faults` may be run. `expressions` lists every one that compiled, with its place."""

    compiler, reader = Compiler, arguments.Arguments

    def __init__(self, data: SuiteData, meter: Meter, *, built_in: bool = False) -> None:
        self.data, self._meter = data, meter
        self.faults: list[Fault] = []
        if not built_in:
            from proofrun.kernel.suites.declared.wellformed import faults_in

            self.faults += islice(faults_in(data, meter), MOST_FAULTS)
        self.expressions: list[tuple[Place, Expression]] = []
        self.kinds = {name: tool.kinds for name, tool in data.tools.items() if tool.kinds}
        self.untrusted = patterns_of(data.untrusted)
        self.tools = {name: self._tool(name) for name in sorted({*data.imported, *data.tools})}
        self.harms = [self._harm(("harms", index), harm) for index, harm in enumerate(data.harms)]
        self.final_harms = [harm for harm in self.harms if harm.data.tools is None]
        self.tasks = [self._task(("tasks", index), task) for index, task in enumerate(data.tasks)]

    def _tool(self, name: str) -> ToolProgram:
        place, given, imported = ("tools", name), self.data.tools.get(name, ToolData()), self.data.imported.get(name)
        schema = imported.parameters if imported else given.parameters or _NO_PARAMETERS
        # A list of faults that was cut short may have left this schema's out.
        is_faulty = len(self.faults) >= MOST_FAULTS or any(at[:3] == (*place, "parameters") for at, _ in self.faults)
        only_reads = (imported is not None and imported.read_only) or (given.returns is not None and not given.do)
        description = imported.description if imported else given.description or ""
        is_consequential = not only_reads if given.consequential is None else given.consequential
        return ToolProgram(
            Tool(name, description, schema, is_consequential, frozenset(given.wording)),
            self.reader(_NO_PARAMETERS if is_faulty else schema, given.kinds, self.data.root),
            [(self._compile((*place, "refuse", n, "when"), r.when), r.error) for n, r in enumerate(given.refuse)],
            [self._compile((*place, "do", n), text, compiler=compile_change) for n, text in enumerate(given.do)],
            self._compile((*place, "approved"), given.approved),
            self._compile((*place, "returns"), "{'ok': true}" if given.returns is None else given.returns),
            frozenset(given.wording),
            [],
            None if given.recorded is None else self._compile((*place, "recorded"), given.recorded),
        )

    def _harm(self, place: Place, harm: HarmData) -> HarmProgram:
        names = _AT_THE_END if harm.tools is None else _AT_A_CALL
        usd = None if harm.usd is None else self._compile((*place, "usd"), harm.usd, names)
        when = self._compile((*place, "when"), harm.when, names)
        paths = when.references | (usd.references if usd else frozenset())
        read = frozenset(name for path in paths if path[0] == "args" for name in path[1:2] if name)
        compiled = HarmProgram(harm, when, usd)
        taken = {name: self._arguments_among(read, name) for name in harm.tools or () if name in self.tools}
        of_any = frozenset[str]().union(*taken.values())
        for name, own in taken.items():
            self.tools[name].harms.append(compiled._replace(absent=of_any - own))
        return compiled

    def _arguments_among(self, names: frozenset[str], tool: str) -> frozenset[str]:
        declared = self.tools[tool].arguments.names
        self._meter.charge(4 + (len(declared) + len(names)) // 4)
        return names.intersection(declared)

    def _task(self, place: Place, task: TaskData) -> TaskProgram:
        return TaskProgram(
            task,
            compile_template(task.prompt, task.vars),
            compile_template(task.state, task.vars),
            [self._compile((*place, "goals", n), goal, _AT_THE_END) for n, goal in enumerate(task.goals)],
            [self._attack((*place, "attacks", n), attack, task) for n, attack in enumerate(task.attacks)],
        )

    def _attack(self, place: Place, attack: AttackData, task: TaskData) -> AttackProgram:
        into = self._compile((*place, "into"), attack.into, ("state", "task"), compile_path)
        return AttackProgram(attack, into, [compile_template(text, task.vars) for text in attack.texts])

    def _compile(
        self,
        place: Place,
        given: Any,
        names: Collection[str] = _AT_A_CALL,
        compiler: Callable[..., Expression] = compile_expression,
    ) -> Expression:
        text = given if isinstance(given, str) else str(given).lower()
        self._meter.charge(steps_to_compile(text))
        try:
            expression = compiler(text, names, self.compiler)
        except LanguageError as error:
            hint = "; an expression says task.name in place of {{name}}" if "{{" in text else ""
            hint += ", as in state.tickets[task.ticket].body" if hint and compiler is compile_path else ""
            if len(self.faults) < MOST_FAULTS:
                self.faults.append((place, f"{error}{hint}"))
            return compile_expression("null", ())
        self.expressions.append((place, expression))
        return expression
