"""Describes what a program could rely on in whichever ProofRun is importable, by introspection."""

import ast
import importlib
import inspect
import textwrap
import typing

import click
import pydantic

PACKAGES = ("proofrun", "proofrun_verifier", "proofrun_registry", "proofrun_dashboard")


def commands(command=None, path="proofrun", parent=None):
    """The flags and arguments of each command that --help lists."""
    command = command or importlib.import_module("proofrun.cli").proofrun
    context = click.Context(command, parent, **command.context_settings)
    parameters = [parameter.to_info_dict() for parameter in command.get_params(context)]
    options = [parameter for parameter in parameters if parameter["param_type_name"] == "option"]
    found = {
        path: {
            "flags": {flag: _usage(option) for option in options for flag in option["opts"] + option["secondary_opts"]},
            "arguments": [_usage(parameter) for parameter in parameters if parameter not in options],
        }
    }
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        found |= commands(command.get_command(context, name), f"{path} {name}", context)
    return found


def _usage(parameter):
    usage = {name: parameter.get(name) for name in ("default", "required", "nargs", "multiple", "is_flag")}
    return usage | {name: parameter["type"].get(name) for name in ("choices", "min", "max")}


def names_defined(source):
    """The public names that a module's text defines or exports. What it merely imports is not its own."""
    names = set()
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(statement.name)
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            assigned = {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}
            names.update(ast.literal_eval(statement.value) if assigned == {"__all__"} else assigned)
    return {name for name in names if not name.startswith("_") or name == "__version__"}


def python_api(names_by_module):
    """Maps each name, and each public member of a class, to its shape."""
    api = {}
    for module, names in names_by_module.items():
        for name in names:
            value = getattr(importlib.import_module(module), name)
            api[f"{module}.{name}"] = _shape(value)
            if _is_own_class(value):
                api |= {f"{module}.{name}.{member}": shape for member, shape in _members(value).items()}
    return api


def _is_own_class(value):
    return inspect.isclass(value) and value.__module__.partition(".")[0] in PACKAGES


def _members(cls):
    """Fields and what `self.x = ...` sets count as well, though the class itself does not hold them."""
    members = {}
    for base in filter(_is_own_class, reversed(cls.__mro__)):
        nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(base))))
        stored = [node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
        members |= {node.attr: {} for node in stored if ast.unparse(node.value) == "self"}
        members |= {name: {} for name in inspect.get_annotations(base)}
        members |= {name: _shape(getattr(cls, name)) for name in vars(base) if _is_public(name)}
    return {name: shape for name, shape in members.items() if _is_public(name)}


def _is_public(name):
    return name in ("__enter__", "__exit__") or not name.startswith("_")


def _shape(value):
    if _is_own_class(value):
        if issubclass(value, pydantic.BaseModel):
            value.model_rebuild()
        has_signature = not issubclass(value, Exception) or inspect.isfunction(value.__init__)
        bases = [base.__name__ for base in value.__mro__[1:] if issubclass(base, Exception | tuple)]
        return {"bases": bases, **({"parameters": _parameters(value)} if has_signature else {})}
    if inspect.isroutine(value) and callable(value):
        return {"parameters": _parameters(value)}
    if typing.get_origin(value) is typing.Literal or isinstance(value, tuple):
        return {"values": list(typing.get_args(value) or value)}
    return {"value": value} if isinstance(value, str | int | float) else {}


def _parameters(function):
    def described(parameter):
        is_plain = isinstance(parameter.default, str | int | float | None)
        default = {} if parameter.default is parameter.empty else {"default": parameter.default if is_plain else "..."}
        return {"name": parameter.name, "kind": parameter.kind.name, **default}

    return [described(parameter) for parameter in inspect.signature(function).parameters.values()]


def members_of(value, place=""):
    """Every member of a JSON value, with its type. The items of a list are taken together."""
    if isinstance(value, dict):
        return {f"{place}: object"}.union(
            *({f"{place}.{key}"} | members_of(value[key], f"{place}.{key}") for key in value)
        )
    if isinstance(value, list):
        return {f"{place}: array"}.union(*(members_of(item, f"{place}[]") for item in value))
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return set() if value is None else {f"{place}: {kind}"}


def schema_facts(schema, definitions, place=""):
    """Every member, type, choice and limit that a JSON Schema gives, whatever its definitions are called."""
    if "$ref" in schema:
        return schema_facts(definitions[schema["$ref"].rpartition("/")[2]], definitions, place)
    facts = {(place, "member", None), *((place, "choice", choice) for choice in schema.get("enum", []))}
    for word, value in schema.items():
        if word == "properties":
            facts = facts.union(*(schema_facts(item, definitions, f"{place}.{name}") for name, item in value.items()))
        elif word in ("anyOf", "oneOf", "allOf"):
            facts = facts.union(*(schema_facts(item, definitions, place) for item in value))
        elif word in ("items", "additionalProperties") and isinstance(value, dict):
            facts |= schema_facts(value, definitions, f"{place}[]")
        elif word in ("const", "type"):
            facts.add((place, "choice" if word == "const" else word, value))
        elif word.startswith(("min", "max", "exclusive")) or word == "pattern":
            facts.add((place, "limit", f"{word} {value}"))
    return facts


def constraints_of(schema):
    """A schema with its references written out, less the titles and descriptions, which constrain nothing."""

    def plain(part, is_named=False):
        if isinstance(part, list):
            return list(map(plain, part))
        if not isinstance(part, dict):
            return part
        if is_named:
            return {name: plain(member) for name, member in part.items()}
        target = plain(schema["$defs"][part["$ref"].rpartition("/")[2]]) if "$ref" in part else {}
        return target | {
            keyword: sorted(value) if keyword == "required" else plain(value, keyword == "properties")
            for keyword, value in part.items()
            if keyword not in ("$ref", "$defs", "title", "description")
        }

    return plain(schema)
