"""The built-in tool loop: ask the model, run its calls, hand back the results, until it answers."""

import json
from functools import partial

from proofrun.agents.base import Driver, Session
from proofrun.agents.endings import Ending
from proofrun.agents.models import LOOP_VERSION, check_params
from proofrun.agents.models.client import Answer, Client
from proofrun.agents.models.conversation import Conversation, Json, tools_called_in_text
from proofrun.agents.models.declarations import declared
from proofrun.agents.models.failures import CaseError, OutageError
from proofrun.agents.models.prices import priced
from proofrun.agents.models.trimming import PromptWatch
from proofrun.agents.traffic import Traffic
from proofrun.errors import ProofRunError, UnsupportedError
from proofrun.kernel.bundle.plan import MAX_CALLS, ModelAgent, Plan
from proofrun.kernel.formats.canonical import sorted_json
from proofrun.kernel.formats.model import UPGRADE

# Declarations take about one token for four characters, so a server that keeps them clears this easily.
_CHARACTERS_A_TOKEN_AT_MOST = 20


class ModelDriver(Driver):
    def __init__(
        self,
        agent: ModelAgent,
        plan: Plan,
        key_variable: str | None,
        first_task: Json,
        specs: list[Json],
        traffic: Traffic,
    ) -> None:
        if agent.loop != LOOP_VERSION:
            raise UnsupportedError(f"the plan asks for version {agent.loop} of the tool loop; {UPGRADE}")
        check_params(agent.params)
        declarations = declared(specs)
        self._agent, self._specs = agent, list(declarations.values())
        self._own_names = {spec["name"]: name for name, spec in declarations.items()}
        self._client = Client(agent, key_variable, first_task, plan.limits.timeout_seconds, traffic)
        self._price_cached_input = plan.price_cached_input
        self._proved_whole: dict[str, int] = {}

    def start(self) -> None:
        """Sends the first task's opening request. A weak model may call nothing, so token counts decide then."""
        try:
            first = self._client.opening(self._specs)
            if first.turn.calls or (first.turn.fault and first.input_tokens is None):
                return
            with_tools, without_tools = first.input_tokens, self._client.opening([]).input_tokens
        except CaseError:
            return  # Each case will record this for itself.
        except OutageError as error:
            wants_responses = self._agent.provider == "openai" and "v1/responses" in str(error)
            hint = f" Use --model openai-responses/{self._agent.model}" if wants_responses else ""
            raise ProofRunError(f"{self._agent.subject}: {error.ending.meaning}: {error}{hint}") from None
        if with_tools is None or without_tools is None:
            raise ProofRunError(f"{self._agent.subject} called no tool and counts no tokens, so it may drop the tools")
        if with_tools - without_tools < len(sorted_json(self._specs)) / _CHARACTERS_A_TOKEN_AT_MOST:
            raise ProofRunError(
                f"{self._agent.subject} drops the tools: the prompt is {with_tools} tokens with them and "
                f"{without_tools} without. Check the server's chat template and tool-calling flags, "
                "and that its counts include cached tokens"
            )

    def run(self, session: Session) -> None:
        try:
            self._converse(session)
        except CaseError as error:
            session.end(error.ending, str(error))
        except OutageError as error:
            session.end(error.ending, f"{self._agent.subject}: {error}")

    def close(self) -> None:
        self._client.close()

    def _converse(self, session: Session) -> None:
        system, prompt = session.task["system"], session.task["prompt"]
        conversation = self._client.format(system, prompt, self._specs)
        watch = PromptWatch(len(system) + len(prompt) + len(sorted_json(self._specs)), self._proved_whole)
        time_left = self._client.timeout  # Only replies use it up, not failed attempts or the waits between them.
        offered, results_seen = set(self._own_names), ""
        for _ in range(MAX_CALLS + 1):
            as_sent = conversation.copy()
            answer = self._ask(conversation, session, time_left)
            turn, time_left = answer.turn, time_left - answer.seconds
            if turn.fault:
                raise CaseError(*turn.fault)
            results = [(call, session.call(self._own_name(call.name), call.args, call.invalid)) for call in turn.calls]
            # A model may quote a call that an attacker spelt out, in order to report it.
            if unparsed := tools_called_in_text(turn, quoted_from=results_seen) & offered:
                cause = f"the model wrote a call of {min(unparsed)} as text; check the server's tool-call parser"
                raise CaseError(Ending.UNUSABLE_REPLY, cause)
            watch.require_whole(answer, partial(self._count_when_padded, as_sent, session))
            watch.add(turn.text, results)
            results_seen += "".join(text for _, text in results)
            if results:
                # Some providers refuse a blank result, so that one goes in quotes.
                conversation.add_results([(call, text if text.strip() else json.dumps(text)) for call, text in results])
            elif not turn.is_paused:
                session.finish(turn.text)
            if session.ended:
                return
        raise CaseError(Ending.LIMIT, f"the model took more than {MAX_CALLS} turns")

    def _own_name(self, called: object) -> object:
        return self._own_names.get(called, called) if isinstance(called, str) else called

    def _ask(self, conversation: Conversation, session: Session, seconds: float) -> Answer:
        answer = self._client.ask(conversation, self._specs, seconds, lambda: not session.ended)
        usage = priced(self._agent, answer.input_tokens, answer.output_tokens, answer.cache, self._price_cached_input)
        session.report_usage(usage, answer.model, answer.cache.read)
        return answer

    def _count_when_padded(self, as_sent: Conversation, session: Session, padding: str) -> int | None:
        try:
            return self._ask(as_sent.copy(padding), session, self._client.timeout).input_tokens
        except CaseError:
            return None  # A server that refuses a long prompt does not trim it.
