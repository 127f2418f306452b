import os
import shlex
import socket
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from proofrun.agents.foreground import run_in_foreground
from proofrun.agents.gateway.addresses import ADDRESS_VARIABLES, variables_for
from proofrun.agents.gateway.recording import Recorder
from proofrun.agents.models import GATEWAYS, gateway_to
from proofrun.agents.models.keys import key_variable, read_key
from proofrun.agents.starter import past_any_proxy
from proofrun.cli.options import FILE
from proofrun.cli.output import note
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.plan import Gateway
from proofrun.text import count


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.argument("argv", nargs=-1, required=True, metavar="COMMAND...")
@click.option("--gateway", type=click.Choice(GATEWAYS), required=True, help="The API that the agent speaks.")
@click.option("--out", type=FILE, required=True, metavar="FILE", help="For the recording. It is never overwritten.")
@click.option("--base-url", metavar="URL", help="The model's endpoint, if it is not the provider's own.")
@click.option("--api-key-env", metavar="NAME", help="The variable that holds that endpoint's key.")
def command(argv: tuple[str, ...], gateway: str, out: Path, base_url: str | None, api_key_env: str | None) -> int:
    """Run your agent once, with its REAL tools, and keep its conversations for `proofrun suite new --traces`.

    It exits with the command's status if that failed, and otherwise with 2 if nothing was recorded.

    \b
    Example:
      proofrun record --gateway openai --out recording.jsonl -- python agent.py "Settle ticket T-1."
    """
    plan = Gateway.model_validate(gateway_to(gateway, base_url, (None, None)))
    _require_known_endpoint(plan)
    # For the provider's own endpoint, the agent may have a key that we cannot see, as in a .env file.
    variable = key_variable(plan, api_key_env)
    key = read_key(plan, api_key_env) if api_key_env or os.environ.get(variable or "") else None
    try:
        file = open(out, "xb", buffering=0, opener=partial(os.open, mode=0o600))  # noqa: SIM115
    except FileExistsError:
        raise ProofRunError(f"{out} already exists, so the command was not run; give --out a new name") from None
    try:
        with (
            file,
            socket.create_server(("127.0.0.1", 0)) as listener,
            closing(Recorder(plan, key, file, listener)) as recorder,
        ):
            note("this is no test: the agent's tools are real, and so is whatever it does with them", label="warning")
            status = run_in_foreground(argv, _variables(plan, recorder, keeps_key=not (base_url or api_key_env)))
    finally:
        if out.exists() and out.stat().st_size == 0:  # So that the same line can be run again.
            out.unlink()
    return _conclude(recorder, plan, out, status)


def _require_known_endpoint(plan: Gateway) -> None:
    """Otherwise another provider's key would go to this one."""
    for name in ADDRESS_VARIABLES[plan.provider]:
        address = os.environ.get(name, "").rstrip("/").removesuffix("/v1")
        if plan.base_url is None and address not in ("", plan.endpoint.removesuffix("/v1")):
            raise ProofRunError(
                f"{name} is set, so your agent may not use {plan.host}; give its endpoint with --base-url, "
                "and name its key's variable with --api-key-env"
            )


def _variables(plan: Gateway, recorder: Recorder, *, keeps_key: bool) -> dict[str, str]:
    variables = variables_for(plan, recorder.url, recorder.token)
    if keeps_key:  # Its tools and its tracing may need the real one.
        variables = {name: value for name, value in variables.items() if value != recorder.token}
    return variables | past_any_proxy(os.environ)


def _conclude(recorder: Recorder, plan: Gateway, out: Path, status: int) -> int:
    """On stderr, since stdout is the command's."""
    recorder.notices.tell(note)
    if status:
        note(f"the command ended with status {status}, so its work may be unfinished", label="warning")
    if recorder.write_error:
        note(f"{out}: {recorder.write_error.strerror}, so the later requests were not kept", label="error")
    elif not recorder.asked:
        note(
            f"no model request came through the gateway, so nothing was written. Check that the agent speaks "
            f"{plan.provider}'s API, and takes its address from {ADDRESS_VARIABLES[plan.provider][0]}, not from its "
            "code or a settings file. The command itself must start the agent, and not in a container",
            label="error",
        )
    elif not recorder.kept:
        note("no model request could be kept, so nothing was written", label="error")
    if recorder.kept:
        note(f"kept {count(recorder.kept, 'model request')} in {out}, with all the data that the agent saw")
        note(shlex.join(["proofrun", "suite", "new", "my-suite.toml", "--traces", str(out)]), label="next")
    return status or (0 if recorder.kept and not recorder.write_error else 2)
