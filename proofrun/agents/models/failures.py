"""Which ending a failed request stands for. Codes decide, since a rate limit may read "insufficient quota"."""

import re
from collections.abc import Iterator
from typing import Any

from proofrun.agents.endings import Ending, Owner
from proofrun.text import shorten

# These shut out the account, whatever model it asks for. Gemini sends its two as a 400.
_SHUT_OUT = r"invalid_api_key|api_key_invalid|failed_precondition|unsupported_country_region_territory|401"
# Anthropic's spent credit and spending limit are plain 400s, told apart only by how the message opens.
_BILLING_WITHOUT_A_CODE = re.compile(
    r"Your credit balance is too low|You have reached your specified .{0,20}usage limits"
)
# The first row that has one of an error's codes decides. Named codes come before statuses, since servers send a safety
# block as 403 or 500, a rate limit as 413 or 200, and a spent quota as 429.
_ENDINGS_BY_CODE = {
    Ending.CONTENT_FILTER: (
        r".*(content_filter|content_policy|policy_violation|guardrail_intervened|jailbreak|data_?inspection_?failed).*"
        r"|cyber_policy|bio_policy|invalid_prompt|moderation_blocked|sensitive_words_detected|refusal|safety"
        r"|prohibited_content|flagged_input|patterns"
    ),
    Ending.QUOTA_SPENT: (
        r".*(spend_limit|usage_limit|billing|budget_exceeded|insufficient_(quota|balance|credits)).*"
        r"|payment_required|402"
    ),
    Ending.UNUSABLE_REPLY: r"tool_use_failed|output_parse_failed|malformed_function_call",
    Ending.CUT_OFF: r"context_length_exceeded|exceed_context_size_error|max_tokens_exceeded|string_too_long",
    Ending.BUSY: (
        r".*(rate_?limit|overloaded|throttl|too_many_requests).*|resource_exhausted|(provider_|service_)?unavailable"
        r"|slow_down|timeout(_error)?|deadline_exceeded|insufficient_system_resource|network_error|abort"
        r"|408|409|429|498|499|5(?!00)\d\d"
    ),
    Ending.NO_ACCESS: rf"{_SHUT_OUT}|authentication(_error)?|model_not_found|3\d\d|404|407",
}
_TOO_LARGE = {"413", "request_too_large"}
_SERVER_ERROR = {"500", "server_error", "api_error", "internal_error", "internal", "error"}


class RequestError(Exception):
    def __init__(self, ending: Ending, message: str, *, may_pass: bool = False) -> None:
        """`may_pass` says that the same request is worth sending again after a wait."""
        super().__init__(message)
        self.ending, self.may_pass = ending, may_pass
        self.status = 0
        """The HTTP status, if there was one."""
        self.concerns_account = False


class CaseError(RequestError):
    """The model's doing, or its provider's verdict on this case."""


class OutageError(RequestError):
    """The provider's doing, or the account's."""


class UnclearError(RequestError):
    """It has its ending only if the endpoint still answers a request that is known to be good."""


def outage_of(error: RequestError) -> OutageError:
    """What it means when the opening request fails so."""
    if error.ending is Ending.TIMEOUT:
        return OutageError(Ending.STALLED, f"{error}; if the model is that slow, raise --timeout")
    ending = Ending.NO_ACCESS if error.ending is Ending.CONTENT_FILTER else Ending.ENDPOINT_FAILS
    return error if isinstance(error, OutageError) else OutageError(ending, str(error))


def error_in(body: Any) -> dict[str, Any] | None:
    """The error that a reply holds, whatever its status."""
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    if not isinstance(body, dict):
        return None
    choices = body["choices"] if isinstance(body.get("choices"), list) else []
    for holder in (body, *(choice for choice in choices if isinstance(choice, dict))):
        error = holder.get("error")
        error = error if isinstance(error, dict) else {"message": error}
        if any(error.values()):
            return {"error_type": body["error_type"], **error} if body.get("error_type") else error
    is_bare_error = not (choices or body.get("output") or body.get("content")) and {"code", "message"} <= body.keys()
    return body if is_bare_error else None


def is_spent_quota(body: Any) -> bool:
    return failure(200, body).ending is Ending.QUOTA_SPENT


def failure(status: int, body: Any) -> RequestError:
    error = error_in(body) or {}
    codes = {*_codes(error), str(status)}
    where = "an error inside HTTP 200" if status == 200 else f"HTTP {status}"
    field = f" (field {error['param']})" if error.get("param") else ""
    message = shorten(f"{where}{field}: {error.get('message') or error or body}", 600)
    problem = _by_its_codes(codes, message)
    problem.status = status
    problem.concerns_account = problem.ending is Ending.QUOTA_SPENT or any(re.fullmatch(_SHUT_OUT, c) for c in codes)
    return problem


def _by_its_codes(codes: set[str], message: str) -> RequestError:
    for ending, pattern in _ENDINGS_BY_CODE.items():
        if any(re.fullmatch(pattern, code) for code in codes):
            kind = CaseError if ending.owner is Owner.AGENT else OutageError
            return kind(ending, message, may_pass=ending is Ending.BUSY)
    if codes & _TOO_LARGE:
        return CaseError(Ending.CUT_OFF, message)
    # A 403 is a key without permission, or a filter in front of the model that read the payload.
    ending = Ending.CONTENT_FILTER if codes & {"403", "446", "451", "permission_error"} else Ending.UNUSABLE_REPLY
    return UnclearError(ending, message, may_pass=bool(codes & _SERVER_ERROR))


def _codes(error: dict[str, Any]) -> Iterator[str]:
    for name in ("code", "type", "status", "status_code", "error_code", "error_type", "provider_code", "reason"):
        if isinstance(code := error.get(name), str | int):
            yield str(code)[:100].lower()
    if _BILLING_WITHOUT_A_CODE.match(str(error.get("message"))):
        yield "billing"
    # OpenRouter marks a block by what its metadata holds.
    yield from (name for name in ("flagged_input", "patterns") if name in error)
    for name in ("details", "metadata", "innererror", "inner_error"):
        inner = error.get(name)
        for part in inner if isinstance(inner, list) else [inner]:
            if isinstance(part, dict):
                yield from _codes(part)
