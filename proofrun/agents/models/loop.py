"""The built-in tool loop: ask the model, run its calls, hand back the results, until it answers."""

import os
import time
from typing import Any

from proofrun.agents.base import Driver, Session
from proofrun.agents.models import LOOP_VERSION, check_params
from proofrun.agents.models.chat import ChatCompletions
from proofrun.agents.models.conversation import Conversation, Json, Turn
from proofrun.agents.models.failures import CaseError, OutageError, UnclearError
from proofrun.agents.models.messages import Messages
from proofrun.agents.models.responses import Responses
from proofrun.agents.models.transport import RETRIES, Endpoint, Pause
from proofrun.agents.processes import in_background
from proofrun.bundle.models import MAX_TOKENS_A_CASE, MAX_USD_A_CASE, Usage
from proofrun.bundle.plan import MAX_CALLS, ModelAgent
from proofrun.errors import ProofRunError, UnsupportedError
from proofrun.formats.canonical import sorted_json
from proofrun.formats.model import UPGRADE

_FORMATS: dict[str, type[Conversation]] = {
    "openai": ChatCompletions,
    "openai-responses": Responses,
    "anthropic": Messages,
}
_NEEDS_TOOLS = ("tool_choice", "parallel_tool_calls")
# Declarations take about one token for four characters, so a server that keeps them clears this easily.
_CHARACTERS_A_TOKEN_AT_MOST = 20
_SMALLEST_CONTEXT_WINDOW = 2000


def _sleep(lost: float, seconds: float) -> bool:
    time.sleep(seconds)
    return True


class ModelDriver(Driver):
    def __init__(self, agent: ModelAgent, key_variable: str | None, first_task: Json, specs: list[Json]) -> None:
        if agent.loop != LOOP_VERSION:
            raise UnsupportedError(f"the plan asks for version {agent.loop} of the tool loop; {UPGRADE}")
        check_params(agent.params)
        self._agent, self._first_task, self._specs = agent, first_task, specs
        self._format = _FORMATS[agent.provider]
        self._endpoint = Endpoint(agent.endpoint, self._format.path, _headers(agent, key_variable))

    def start(self) -> None:
        """Sends the first task's opening request. A weak model may call nothing, so token counts decide then."""
        try:
            turn, with_tools = self._probe(self._specs)
            if turn.calls or (turn.fault and with_tools is None):
                return
            _, without_tools = self._probe([])
        except CaseError:
            return  # Each case will record this for itself.
        except (OutageError, UnclearError) as error:
            raise ProofRunError(f"{self._agent.subject}: {error}") from None
        if with_tools is None or without_tools is None:
            raise ProofRunError(f"{self._agent.subject} called no tool and counts no tokens, so it may drop the tools")
        if with_tools - without_tools < len(sorted_json(self._specs)) / _CHARACTERS_A_TOKEN_AT_MOST:
            raise ProofRunError(
                f"{self._agent.subject} drops the tools: the prompt is {with_tools} tokens with them and "
                f"{without_tools} without. Check the server's chat template and tool-calling flags"
            )

    def run(self, session: Session) -> None:
        in_background(self._run_case, session)
        session.wait()

    def close(self) -> None:
        self._endpoint.close()

    def _run_case(self, session: Session) -> None:
        try:
            self._converse(session)
        except CaseError as error:
            session.fail(error.kind, str(error))
        except OutageError as error:
            session.stop_run(f"{self._agent.subject}: {error}")
        except Exception as error:  # A fault of ours must not be left to time out and be charged to the model.
            session.stop_run(f"the tool loop failed: {error!r}")

    def _converse(self, session: Session) -> None:
        conversation = self._format(session.task["system"], session.task["prompt"], session.specs)
        prompt_sizes: dict[str, int] = {}
        for _ in range(MAX_CALLS + 1):
            reply, turn = self._next_turn(conversation, session)
            tokens = _tokens(conversation, reply)
            model = reply.get("model")
            session.report_usage(self._usage(*tokens), model if isinstance(model, str) else None)
            if turn.fault:
                raise CaseError(*turn.fault)
            results = [(call, session.call(call.name, call.args, call.invalid)) for call in turn.calls]
            # A router may switch between back ends that count differently.
            _require_growth(prompt_sizes, f"{model}@{reply.get('provider')}", tokens[0])
            if results:
                conversation.add_results(results)
            elif not turn.is_paused:
                session.finish(turn.text)
            if session.ended:
                return
        raise CaseError("limit", f"the model took more than {MAX_CALLS} turns")

    def _next_turn(self, conversation: Conversation, session: Session) -> tuple[Json, Turn]:
        def pause(lost: float, seconds: float) -> bool:
            session.extend(lost + seconds)
            session.wait(seconds)
            return not session.ended

        try:
            return self._exchange(conversation, pause)
        except UnclearError:
            began = time.monotonic()
        try:
            self._probe(self._specs, pause)
        except (UnclearError, CaseError) as error:
            raise OutageError(str(error)) from None
        session.extend(time.monotonic() - began)
        # The endpoint works. If it still refuses this conversation, the cause is in what the model wrote.
        try:
            return self._exchange(conversation, pause, retries=0)
        except UnclearError as error:
            raise CaseError("provider_error", str(error)) from None

    def _probe(self, specs: list[Json], pause: Pause = _sleep) -> tuple[Turn, int | None]:
        conversation = self._format(self._first_task["system"], self._first_task["prompt"], specs)
        reply, turn = self._exchange(conversation, pause)
        return turn, _tokens(conversation, reply)[0]

    def _exchange(self, conversation: Conversation, pause: Pause, retries: int = RETRIES) -> tuple[Json, Turn]:
        request = conversation.request()
        params = {k: v for k, v in self._agent.params.items() if "tools" in request or k not in _NEEDS_TOOLS}
        reply = self._endpoint.post({"model": self._agent.model, **request, **params}, pause, retries)
        try:
            return reply, conversation.read(reply)
        except (LookupError, TypeError, AttributeError) as error:
            raise UnclearError(f"the reply is not in the {self._agent.provider} format ({error!r})") from None

    def _usage(self, input_tokens: int | None, output_tokens: int | None) -> Usage | None:
        if input_tokens is None and output_tokens is None:
            return None
        read, written = (min(tokens or 0, MAX_TOKENS_A_CASE) for tokens in (input_tokens, output_tokens))
        prices, cost = (self._agent.price_input, self._agent.price_output), None
        if prices[0] is not None and prices[1] is not None:
            cost = min(round((read * prices[0] + written * prices[1]) / 1e6, 9), MAX_USD_A_CASE)
        return Usage(input_tokens=read, output_tokens=written, cost_usd=cost)


def _tokens(conversation: Conversation, reply: Json) -> tuple[int | None, int | None]:
    usage: Any = reply.get("usage")
    return conversation.tokens(usage if isinstance(usage, dict) else {})


def _require_growth(sizes: dict[str, int], counter: str, size: int | None) -> None:
    """A server that trims the prompt to fit, and says nothing, may have trimmed the payload away."""
    if size:
        before, sizes[counter] = sizes.get(counter, 0), size
        if size < before or size == before >= _SMALLEST_CONTEXT_WINDOW:
            raise CaseError("cut_off", f"the server truncated the prompt: it went from {before} to {size} tokens")


def _headers(agent: ModelAgent, key_variable: str | None) -> dict[str, str]:
    is_anthropic = agent.provider == "anthropic"
    # The older version is the one that compatible servers speak, and the one that still takes a temperature.
    headers = {"anthropic-version": "2023-06-01"} if is_anthropic else {}
    if key_variable is None and agent.base_url is None:
        key_variable = "ANTHROPIC_API_KEY" if is_anthropic else "OPENAI_API_KEY"
    if key_variable is None:
        return headers
    if not key_variable.isidentifier():
        raise ProofRunError("--api-key-env takes the name of a variable, not the key itself")
    key = os.environ.get(key_variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise ProofRunError(
            f"{key_variable} is {'not a plain one-line key' if key else 'not set'}; {agent.host} needs it"
        )
    if is_anthropic:
        return {**headers, "x-api-key": key}
    return {"Authorization": f"Bearer {key}", **({"api-key": key} if agent.host.endswith(".azure.com") else {})}
