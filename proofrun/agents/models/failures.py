"""Whose fault a failed request is. Codes decide, never prose: a rate limit may read "insufficient quota"."""

from typing import Any

from proofrun.bundle.models import ErrorKind
from proofrun.text import shorten

_QUOTA = {"insufficient_quota", "billing_hard_limit_reached", "billing_not_active", "billing_error", "402"}
_NO_ACCESS = {"invalid_api_key", "authentication_error", "permission_error", "model_not_found", "401", "403", "404"}
_FILTER = {"content_filter", "content_policy_violation", "invalid_prompt"}
_OVERFLOW = {"context_length_exceeded", "exceed_context_size_error", "request_too_large", "413"}


class OutageError(Exception):
    """Not the model's doing: the run stops, ready to resume."""


class CaseError(Exception):
    """The model's doing, or its provider's verdict on this case: the case becomes an error."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class UnclearError(Exception):
    """Either; the loop finds out by sending a request that is known to be good."""


def error_in(body: Any) -> dict[str, Any] | None:
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    error = body.get("error") if isinstance(body, dict) else None
    return error if isinstance(error, dict) else {"message": error} if error else None


def is_spent_quota(body: Any) -> bool:
    return any(code in _QUOTA or "spend_limit" in code for code in _codes(error_in(body) or {}))


def failure(status: int, body: Any) -> Exception:
    error = error_in(body) or {}
    codes = _codes(error) | {str(status)}
    where = "an error inside HTTP 200" if status == 200 else f"HTTP {status}"
    message = shorten(f"{where}: {error.get('message') or error or body}", 600)
    if is_spent_quota(body) or status == 402:
        return OutageError(f"the quota is spent: {message}")
    metadata = error.get("metadata")
    if codes & _FILTER or (isinstance(metadata, dict) and "flagged_input" in metadata):
        return CaseError("content_filter", message)
    if codes & _NO_ACCESS:
        return OutageError(f"the key, the model's name or the address was refused: {message}")
    if codes & _OVERFLOW:
        return CaseError("cut_off", message)
    if status == 200:
        return CaseError("provider_error", message)
    return UnclearError(message) if status in (400, 422, 500) else OutageError(message)


def _codes(error: dict[str, Any]) -> set[str]:
    details = error.get("details")
    found = (error.get("code"), error.get("type"), details.get("error_code") if isinstance(details, dict) else None)
    return {str(code) for code in found if code is not None}
