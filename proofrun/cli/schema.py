import json
from typing import Any

import click
from pydantic import BaseModel

from proofrun.authoring.catalogue import FILE_FORMATS
from proofrun.bundle.document import Shard
from proofrun.cli.output import emit_json
from proofrun.explainer.compare import Comparison
from proofrun.explainer.report import Explanation
from proofrun.kernel.bundle.models import Bundle
from proofrun.kernel.bundle.plan import Plan
from proofrun.kernel.bundle.versions import VERSIONS
from proofrun.kernel.suites.declared.packs import PackData
from proofrun_verifier import Policy

_FILES_OF_A_RUN: dict[str, type[BaseModel]] = {"bundle": Bundle, "shard": Shard, "plan": Plan}
# The one model leaves these open, since version 1 lacks them.
_REQUIRED_SINCE = {"plan.format": 2, "summary.harmed": 2}
# Each kind's versions, oldest first.
_MODELS: dict[str, list[type[BaseModel]]] = {
    **{kind: [model] * len(VERSIONS) for kind, model in _FILES_OF_A_RUN.items()},
    "explanation": [Explanation],
    "comparison": [Comparison],
    "suite": [row.model for row in FILE_FORMATS.values()],
    "attack-pack": [PackData],
    "policy": [Policy],
}


@click.command("schema")
@click.argument("kind", type=click.Choice(list(_MODELS)), default="bundle")
@click.option("--format", "number", type=click.IntRange(1), default=1, metavar="N", help="Its version.  [default: 1]")
def command(kind: str, number: int) -> int:
    """Print the JSON Schema of a format: the bundle's, unless you name another.

    \b
    Example:
      proofrun schema suite --format 2 > suite.schema.json
    """
    if number > len(_MODELS[kind]):
        raise click.UsageError(f"The newest format of a {kind} is {len(_MODELS[kind])}.")
    schema = _MODELS[kind][number - 1].model_json_schema()
    if kind in _FILES_OF_A_RUN:
        _narrow_to(number, kind, schema)
    if (kind, number) == ("suite", 2):
        _without_format_3(schema)
    if kind == "suite":
        schema["properties"]["format"] = {"const": f"proofrun-suite/{number}", "title": "Format", "type": "string"}
    emit_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema})
    return 0


def _without_format_3(schema: dict[str, Any]) -> None:
    parts = {name: part["properties"] for name, part in {**schema["$defs"], "": schema}.items()}
    del parts[""]["root"], parts[""]["state_from"], parts["Refusal"]["unrecorded"]
    del parts["ToolData"]["kinds"], parts["ToolData"]["recorded"]
    del parts["AttackData"]["ask"]["anyOf"][1]
    parts[""]["untrusted"]["items"] = parts[""]["untrusted"]["items"]["anyOf"][0]


def _narrow_to(version: int, kind: str, schema: dict[str, Any]) -> None:
    """From the one model's schema to that of a stored version."""
    definitions, root = schema["$defs"], {"properties": {"plan": schema}} if kind == "plan" else schema

    def object_at(names: list[str]) -> Any:
        part: Any = root
        for name in names:
            part = part.get("properties", {}).get(name, {})
            inner = part.get("items") or part.get("anyOf", [part])[0]
            part = definitions[inner["$ref"].rpartition("/")[2]] if "$ref" in inner else inner
        return part

    for holder, name in ((root, kind), (object_at(["plan"]), "plan")):
        holder["properties"]["format"] = {"const": f"proofrun-{name}/{version}", "type": "string"}
    for path in (path for number, row in VERSIONS.items() if number > version for path in row.adds):
        *holder_names, last = path.split(".")
        object_at(holder_names).get("properties", {}).pop(last, None)
    for holder_name, last in (path.split(".") for path, since in _REQUIRED_SINCE.items() if since <= version):
        if holder := object_at([holder_name]):
            holder["required"].append(last)
            holder["properties"][last] = holder["properties"][last].get("anyOf", [holder["properties"][last]])[0]
    if "unjudged" not in object_at(["cases", "outcome"]).get("properties", ["unjudged"]):
        object_at(["cases", "error_kind"])["enum"].remove("unjudged")
    for name in [name for name in definitions if f'"#/$defs/{name}"' not in json.dumps(schema)]:
        del definitions[name]
