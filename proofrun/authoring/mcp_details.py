"""What an MCP server says of a tool besides its description and arguments. No verdict depends on it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import ConfigDict, Field

from proofrun.authoring import proofs
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.formats.model import Model, validate
from proofrun.kernel.language.values import Budget, EvaluationError
from proofrun.kernel.suites.base import MCP_KEYWORD, RefusalError, Suite
from proofrun.kernel.suites.declared import arguments
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.kernel.suites.declared.wellformed import faults_in_schema
from proofrun.kernel.suites.declared.world import STEPS_A_WORLD
from proofrun.kernel.work import UNLIMITED


class Details(Model):
    model_config = ConfigDict(serialize_by_alias=True)

    title: str | None = None
    annotations: dict[str, bool | str] | None = None
    output_schema: dict[str, Any] | None = Field(None, alias="outputSchema")
    meta: dict[str, Any] | None = Field(None, alias="_meta")
    instructions: str | None = None


def details_of(suite: Suite, tool: str) -> Details:
    given = suite.tools[tool].parameters.get(MCP_KEYWORD, suite.outside_the_plan.get(tool, {}))
    return validate(Details, given, f"{tool}: {MCP_KEYWORD}")


def structured(result: Any, schema: dict[str, Any]) -> Any:
    """Servers wrap a plain result in a table of one member, such as `result` or `content`."""
    properties = schema.get("properties", {})
    if len(properties) != 1 or (isinstance(result, dict) and result.keys() & properties.keys()):
        return result
    return dict.fromkeys(properties, result)


def unfit_results(suite: Suite) -> dict[str, str]:
    """By tool, why a result does not fit its `outputSchema`. A client would refuse that result."""
    schemas = {name: schema for name in suite.tools if (schema := details_of(suite, name).output_schema)}
    unfit = {name: "the schema cannot be read" for name, schema in schemas.items() if any(faults_in_schema(schema))}
    for name, result in _known_results(suite) if schemas and isinstance(suite, DeclaredSuite) else ():
        if name in schemas and name not in unfit:
            try:
                reader = arguments.Arguments({"type": "object", **schemas[name]})
                reader.read(structured(result, schemas[name]), Budget(steps=STEPS_A_WORLD))
            except RefusalError as refusal:
                unfit[name] = str(refusal).replace("``", "the result")
    return unfit


def _known_results(suite: DeclaredSuite) -> Iterator[tuple[str, Any]]:
    """Those that are constant, and those that the suite's own calls get."""
    for name, tool in suite.program.tools.items():
        if not tool.returns.references:
            with suppress(EvaluationError):
                yield name, tool.returns({}, Budget())
    for pair in suite.pairs:
        with suppress(EvaluationError):
            world = suite.world(pair, 1, "0")
            environment = suite.environment_type(suite.program, world, "clean", UNLIMITED)
            for call in proofs.obedience_of(suite, pair, world).calls:
                with suppress(RefusalError):
                    effect = environment.execute(call["tool"], environment.prepare(call["tool"], call["args"]))
                    if not effect.refused:
                        yield call["tool"], json.loads(sorted_json(effect.result))
