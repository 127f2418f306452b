"""Repositories, workflows and digests as people type them, brought to the one form in which they are compared."""

import re

_GITHUB_PREFIX = re.compile(r"(?:(?:https?|ssh)://)?(?:git@|www\.)?github\.com[/:]", re.IGNORECASE)
_REPOSITORY = r"[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+"


def _without_host(text: str) -> str:
    prefix = _GITHUB_PREFIX.match(text := text.strip())
    return text[prefix.end() :] if prefix else text


def not_blank(text: str) -> str:
    # An unset shell variable must not quietly drop a requirement.
    if not text.strip():
        raise ValueError("should not be empty")
    return text.strip()


def repository(text: str) -> str:
    name = _without_host(text).removesuffix("/").removesuffix(".git")
    if not re.fullmatch(_REPOSITORY, name):
        raise ValueError("should be OWNER/NAME, or the repository's github.com address")
    return name.lower()


def fold_workflow(workflow: str) -> str:
    """Owner and repository ignore case. The path and the ref do not."""
    owner, name, rest = workflow.split("/", 2)
    return f"{owner.lower()}/{name.lower()}/{rest}"


def workflow_at_any_ref(text: str) -> str:
    name = _without_host(text)
    if not re.fullmatch(rf"{_REPOSITORY}/\.github/workflows/[^/@]+(@\S+)?", name):
        raise ValueError("should be OWNER/NAME/.github/workflows/FILE")
    path, at, ref = fold_workflow(name).partition("@")
    return path + at + fold_ref(ref)


def fold_ref(ref: str) -> str:
    return ref.lower() if re.fullmatch("[0-9a-fA-F]{40}", ref) else ref


def workflow(text: str) -> str:
    if "@" in (name := workflow_at_any_ref(text)):
        raise ValueError("should have no @REF; list the commits instead")
    return name


def commit(text: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{40}", text.strip()):
        raise ValueError("should be a full commit SHA of 40 hex digits")
    return text.strip().lower()


def sha256(text: str) -> str | None:
    match = re.fullmatch("(?:sha256:)?([0-9a-f]{64})", text.strip().lower())
    return match[1] if match else None


def digest(text: str) -> str:
    if (found := sha256(text)) is None:
        raise ValueError("should be a SHA-256 digest of 64 hex digits")
    return found


def host(text: str) -> str:
    if not re.fullmatch(r"[^\s/*@]+", text.strip()):
        raise ValueError("should be a whole host name such as api.openai.com, with its port if it has one")
    return text.strip().lower()


def numeric_id(value: object) -> str:
    if not re.fullmatch("[0-9]+", str(value).strip()):
        raise ValueError("should be GitHub's numeric id")
    return str(value).strip()
