"""Runs one case of a Python agent, talking JSON lines with the engine.

One standard-library file, so that any interpreter from 3.9 up can run it, with or without ProofRun installed. It
holds no score and no environment: an agent that patches everything in this process changes nothing.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import importlib.util
import inspect
import json
import keyword
import math
import numbers
import os
import re
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, BinaryIO, Literal, NamedTuple, NoReturn, Optional, Union
from urllib.parse import unquote

_MAX_NESTING = 40
_MAX_SCHEMA_DEPTH = 6
_TYPES = {"string": str, "number": float, "integer": int, "boolean": bool, "object": dict, "null": type(None)}
OUR_PACKAGES = ("proofrun", "proofrun_verifier", "proofrun_registry", "proofrun_dashboard")
# Frozen. Journals of version 0.1.0 count these two files, so an agent that imports them counts them as they were then.
_RELEASED_DIGESTS = {
    "proofrun": "3fa9fa55aa75be0fe12d6a75e4154e410ad54d955616ccee840132271ec0fd21",
    "proofrun.reference": "f70a795c4b0a9ddb98e462366242533c14673323e1f0aa3434bf228263c2497b",
}


class Task(NamedTuple):
    system: str
    prompt: str
    seed: int


class Channel:
    def __init__(self, reader: BinaryIO, writer: BinaryIO) -> None:
        self._reader, self._writer = reader, writer
        self._lock = threading.RLock()

    def send(self, **message: Any) -> None:
        with self._lock:
            self._writer.write(json.dumps(message).encode() + b"\n")
            self._writer.flush()

    def receive(self) -> Any:
        line = self._reader.readline()
        if not line:
            os._exit(1)  # The engine has ended the case, and no handler in the agent may prolong it.
        return json.loads(line)

    def ask(self, **message: Any) -> Any:
        with self._lock:
            self.send(**message)
            return self.receive()


class Tools:
    def __init__(self, channel: Channel, specs: list[dict[str, Any]]) -> None:
        self._channel = channel
        self.specs = specs
        self._functions: list[Callable[..., str]] | None = None

    def call(self, name: str, args: Mapping[str, Any] | None = None) -> str:
        """What a model would see: JSON, or a tool's own text. A bad call returns an error text and never raises."""
        tool = name if isinstance(name, str) else ""
        try:
            request = {"args": _as_json(args, _MAX_NESTING)}
        except Exception as error:
            cause = str(error) if isinstance(error, _NotJsonError) else "a value that could not be read"
            request = {"invalid": f"the arguments hold {cause}"}
        return str(self._channel.ask(op="call", tool=tool, **request))

    @property
    def functions(self) -> list[Callable[..., str]]:
        """The tools as typed, documented functions, for frameworks to wrap."""
        if self._functions is None:
            names = _renamed([spec["name"] for spec in self.specs], _as_tool_name)
            self._functions = [_function_for(spec, names[spec["name"]], self.call) for spec in self.specs]
        return self._functions

    def report_usage(self, input_tokens: int = 0, output_tokens: int = 0, cost_usd: float | None = None) -> None:
        """Adds to this case's totals."""
        cost = None if cost_usd is None else float(cost_usd)
        usage = {"input_tokens": int(input_tokens or 0), "output_tokens": int(output_tokens or 0), "cost_usd": cost}
        self._channel.send(op="usage", usage=usage)

    def unavailable(self, reason: object = "the agent's provider is unavailable") -> NoReturn:
        """Stops the run, ready to resume, without counting this case against the agent."""
        _flush_output()
        self._channel.send(op="unavailable", text=str(reason))
        os._exit(0)


class _NotJsonError(Exception):
    pass


def _as_json(value: Any, depth: int) -> Any:
    """json.dumps alone would quietly turn the key 1 into "1", and write NaN."""
    if value is None or isinstance(value, (str, bool)):
        return value
    if isinstance(value, (numbers.Integral, float)):
        number = value if isinstance(value, float) else int(value)
        if abs(number) >= 2**53 or math.isnan(number):
            raise _NotJsonError("a number that is not finite or is beyond 2^53")
        return number
    if depth == 0:
        raise _NotJsonError("too many levels of nesting")
    if isinstance(value, (list, tuple)):
        return [_as_json(item, depth - 1) for item in value]
    if not isinstance(value, Mapping):
        raise _NotJsonError(f"a value of type {type(value).__name__}")
    if not all(isinstance(key, str) for key in value):
        raise _NotJsonError("a key that is not text")
    return {key: _as_json(item, depth - 1) for key, item in value.items()}


def _as_tool_name(name: str) -> str:
    """Providers allow a hyphen, but no dot, colon or slash."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _as_parameter_name(name: str) -> str:
    """pydantic, which most frameworks use, also refuses a leading underscore."""
    word = re.sub(r"[^A-Za-z0-9_]", "_", name).lstrip("_")
    return word + "_" * keyword.iskeyword(word) if word[:1].isalpha() else f"arg_{word}"


def _renamed(names: list[str], mend: Callable[[str], str]) -> dict[str, str]:
    """A distinct new name for each. One that needs no mending is kept."""
    new_names = {name: name for name in names if mend(name) == name}
    for name in (name for name in names if name not in new_names):
        candidate = mend(name)
        while candidate in new_names.values():
            candidate += "_"
        new_names[name] = candidate
    return new_names


def resolved(schema: Any, root: dict[str, Any]) -> dict[str, Any]:
    """With a reference, or an `allOf` of one, replaced by what it stands for."""
    schema = dict(schema) if isinstance(schema, dict) else {}
    for _ in range(_MAX_SCHEMA_DEPTH):
        target: Any = None
        if "$ref" in schema:
            target = root
            for key in unquote(schema.pop("$ref")).split("/")[1:]:
                target = target.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
        elif len(schema.get("allOf", [])) == 1:
            [target] = schema.pop("allOf")
        schema = {**target, **schema} if isinstance(target, dict) else schema
    return dict(schema)


def _python_type(schema: Any, root: dict[str, Any], depth: int = _MAX_SCHEMA_DEPTH) -> Any:
    schema = resolved(schema, root) if depth else {}
    union: Any = Union
    literal: Any = Literal
    values, kind = schema.get("enum", [schema["const"]] if "const" in schema else []), schema.get("type")
    if values and all(value is None or isinstance(value, (str, int)) for value in values):
        return literal[tuple(values)]
    options = [{**schema, "type": name} for name in kind] if isinstance(kind, list) else []
    if options := options or schema.get("anyOf") or schema.get("oneOf", []):
        return union[tuple(_python_type(option, root, depth - 1) for option in options)]
    if kind == "array":
        return list.__class_getitem__(_python_type(schema.get("items"), root, depth - 1))
    return _TYPES.get(str(kind), Any)


def parameter_names(schema: dict[str, Any]) -> dict[str, str]:
    """What `tools.functions` calls each of a schema's properties, with the required ones first."""
    names = sorted(schema.get("properties", {}), key=lambda name: name not in schema.get("required", []))
    renamed = _renamed(names, _as_parameter_name)
    return {name: renamed[name] for name in names}


def _function_for(spec: dict[str, Any], own_name: str, call: Callable[[str, Mapping[str, Any]], str]) -> Any:
    root = spec["parameters"]
    schema = resolved(root, root)
    required = schema.get("required", [])
    properties = {name: resolved(part, root) for name, part in schema.get("properties", {}).items()}
    python_names = parameter_names(schema)
    names = list(python_names)
    schema_names = {python_name: name for name, python_name in python_names.items()}
    optional: Any = Optional
    annotated: Any = Annotated
    parameters = {}
    for name in names:
        kind, default = _python_type(properties[name], root), properties[name].get("default")
        if name in required:
            default = inspect.Parameter.empty
        elif isinstance(default, (list, dict)):
            default = None  # Calls would share it. The suite fills it in.
        annotation = annotated[optional[kind] if default is None else kind, properties[name].get("description", "")]
        parameters[name] = inspect.Parameter(
            python_names[name], inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=annotation
        )
    # For any other argument, None is how a framework says that the model left it out.
    sent_as_null = {name for name, parameter in parameters.items() if parameter.default is not None}

    def function(*args: Any, **kwargs: Any) -> str:
        given = {names[index]: value for index, value in enumerate(args)}
        given.update({schema_names.get(name, name): value for name, value in kwargs.items()})
        return call(spec["name"], {k: value for k, value in given.items() if value is not None or k in sent_as_null})

    documented = "".join(f"\n    {python_names[name]}: {properties[name].get('description', name)}" for name in names)
    function.__name__ = function.__qualname__ = own_name
    function.__doc__ = spec["description"] + (f"\n\nArgs:{documented}" if names else "")
    function.__annotations__ = {**{each.name: each.annotation for each in parameters.values()}, "return": str}
    function.__dict__["__signature__"] = inspect.Signature(list(parameters.values()), return_annotation=str)
    return function


def load_agent(spec: str) -> tuple[Any, dict[str, str]]:
    """The agent, if it loads, and the greeting that tells the engine how that went."""
    location, _, name = spec.rpartition(":")
    for stream in (sys.stdout, sys.stderr):  # They lead to the log, which takes any text, whatever the locale.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    sys.path.insert(0, os.getcwd())
    already_loaded = set(sys.modules)
    try:
        module = _import_file(location) if location.endswith(".py") else importlib.import_module(location)
        agent: Any = module
        for attribute in name.split("."):
            agent = getattr(agent, attribute)
        try:
            inspect.signature(agent).bind("task", "tools")
        except TypeError:
            raise TypeError(f"{name} must be a function that takes (task, tools)") from None
    except BaseException as error:
        return None, {"op": "unloadable", "text": _describe(error)}
    imported = [sys.modules[name] for name in set(sys.modules) - already_loaded]
    return agent, {"op": "ready", "text": _fingerprint(module, own_modules(imported))}


def _import_file(path: str) -> Any:
    if not os.path.isfile(path):
        raise FileNotFoundError(f"there is no file {path}")
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    name = os.path.basename(path)[: -len(".py")]
    spec = importlib.util.spec_from_file_location(name + "_agent" if name in sys.modules else name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def own_modules(modules: Iterable[Any]) -> list[Any]:
    """Those that come from outside the standard library and the installed packages."""
    libraries = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib"))
    files = ((module, vars(module).get("__file__")) for module in modules if inspect.ismodule(module))
    return [module for module, file in files if isinstance(file, str) and not file.startswith(libraries)]


def _fingerprint(agent_module: Any, imported: list[Any]) -> str:
    """Covers the agent's own files. Upgrading ProofRun does not change it."""
    ours = [m for m in imported if m is not agent_module and m.__name__.partition(".")[0] in OUR_PACKAGES]
    theirs = [agent_module, *(module for module in imported if module not in ours)]
    digests = [bytes.fromhex(_RELEASED_DIGESTS[m.__name__]) for m in ours if m.__name__ in _RELEASED_DIGESTS]
    for path in filter(None, {getattr(module, "__file__", None) for module in theirs}):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            digests.append(hashlib.sha256(file.read()).digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def _describe(error: BaseException) -> str:
    """One line for the bundle. The traceback goes to the log."""
    with contextlib.suppress(Exception):
        traceback.print_exc()
        _flush_output()
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def run_case(agent: Any, channel: Channel) -> NoReturn:
    opening = channel.receive()
    report: dict[str, str | None]
    try:
        answer = agent(Task(**opening["task"]), Tools(channel, opening["specs"]))
        if not isinstance(answer, str) and inspect.isawaitable(answer):
            import asyncio

            # asyncio.run would wait for the threads and tasks that the agent gave up on, and so time its answer out.
            loop = asyncio.new_event_loop()
            asyncio.set_event_loop(loop)
            answer = loop.run_until_complete(_awaited(answer))
        if inspect.isgenerator(answer) or inspect.isasyncgen(answer):
            raise TypeError("the agent must return its answer, not yield it")
        report = {"op": "answer", "text": None if answer is None else str(answer)}
    except BaseException as error:
        report = {"op": "exit" if isinstance(error, SystemExit) else "crash", "text": _describe(error)}
    _flush_output()
    with contextlib.suppress(OSError):
        channel.send(**report)
    os._exit(0)


async def _awaited(awaitable: Any) -> Any:
    return await awaitable


def claim_standard_streams() -> Channel:
    """Keeps stdin and stdout for the engine. Whatever the agent prints goes to stderr, and so to the log."""
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return channel


def main(spec: str) -> None:
    channel = claim_standard_streams()
    agent, greeting = load_agent(spec)
    channel.send(**greeting)
    if agent is not None:
        run_case(agent, channel)
    os._exit(1)


if __name__ == "__main__":
    # This file's neighbours must not shadow the agent's own modules.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(os.path.realpath(__file__))]
    main(sys.argv[1])
