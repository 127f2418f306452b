"""The secret AGENT_ENV: its lines as variables, and their masks in the job's log."""

import io
import re
import sys
from collections.abc import Mapping

from dotenv.parser import Binding, parse_stream

from proofrun.agents.models.keys import holds_key
from proofrun.errors import ProofRunError
from proofrun.formats.secrets import SECRET_NAMES_VARIABLE, SHORTEST_NAMED_SECRET
from proofrun.kernel.bundle.plan import AttackerModel, Gateway, ModelAgent

KEY_VARIABLE = "MODEL_API_KEY"
ATTACKER_KEY_VARIABLE = "ATTACKER_API_KEY"
_WHOSE_KEY = {KEY_VARIABLE: "the gateway's", ATTACKER_KEY_VARIABLE: "the attacker model's"}


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in ("AGENT_ENV", *_WHOSE_KEY)}


def variable_with_key(
    endpoint: ModelAgent | Gateway | AttackerModel | None, variable: str, environment: Mapping[str, str]
) -> str | None:
    """An endpoint of the caller's own may need no key."""
    return variable if endpoint and (endpoint.base_url is None or environment.get(variable)) else None


def require_key_withheld(environment: Mapping[str, str], variable: str = KEY_VARIABLE) -> None:
    """The run would withhold it from the cases, but by then the set-up command would have had it."""
    key = environment.get(variable, "").strip()
    for name, value in parse_agent_env(environment.get("AGENT_ENV", "")).items():
        if name == variable or holds_key(value, key):
            cause = f"{name} would give {_WHOSE_KEY[variable]} key to the agent's code"
            raise ProofRunError(f"the secret AGENT_ENV: {cause}; remove that line")


def masked_variables(text: str, *, has_gateway: bool = False) -> dict[str, str]:
    """Masks them in the log, and adds the variable that has them redacted from the bundle."""
    secrets = parse_agent_env(text)
    sys.stderr.write("".join(f"{command}\n" for command in mask_commands(secrets)))
    sys.stderr.flush()
    # A gateway is there to record which model answered, so that name is no secret.
    redacted = [name for name in secrets if not (has_gateway and name == "MODEL")]
    return {SECRET_NAMES_VARIABLE: ",".join(redacted), **secrets}


def parse_agent_env(text: str) -> dict[str, str]:
    # dotenv would turn the \t of "pass\test" into a tab. So each backslash, unless it escapes an inner quote, passes
    # through as a zero byte, which no variable can hold.
    shielded = re.sub(r'\\(?!".*")', "\0", text)
    bindings = parse_stream(io.StringIO(shielded, newline=None))
    return dict(_variable(binding) for binding in bindings if binding.error or binding.key)


def _variable(binding: Binding) -> tuple[str, str]:
    if binding.value is None or not binding.key or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", binding.key):
        source = binding.original.string  # It starts with the blank lines before it.
        number = binding.original.line + source.removesuffix(source.lstrip()).count("\n")
        raise ProofRunError(
            f"the secret AGENT_ENV: line {number} is not NAME=value. A value that opens with a quote must close with "
            "it, and may hold only the other kind"
        )
    return binding.key, binding.value.replace("\0", "\\")


def mask_commands(variables: dict[str, str]) -> list[str]:
    """GitHub drops any job output that holds a masked value, and a value such as 1 occurs in most digests."""
    could_be_in_a_digest = re.compile(f"[0-9a-f]{{0,{SHORTEST_NAMED_SECRET - 1}}}")
    # A command ends with its line, and would print the rest of a longer value.
    lines = (line.strip() for value in variables.values() for line in value.splitlines())
    return ["::add-mask::" + line.replace("%", "%25") for line in lines if not could_be_in_a_digest.fullmatch(line)]
