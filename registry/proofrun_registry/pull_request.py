"""Checks a pull request's files as data, against the base commit and with the base's policy."""

import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from proofrun.errors import ProofRunError, WorkLimitError
from proofrun_registry.entries import Entry, Problem
from proofrun_registry.lightness import require_light
from proofrun_registry.store import ATTESTATION, BUNDLE, ENTRY_FILES, Registry, is_digest
from proofrun_registry.survey import survey
from proofrun_verifier import Policy

_REGULAR_FILE, _SYMLINK, _ABSENT = "100644", "120000", "000000"


class Change(NamedTuple):
    path: PurePosixPath
    old_mode: str
    new_mode: str


@dataclass(frozen=True)
class Report:
    is_submission: bool
    entries: list[Entry]
    """Those that the pull request touches."""
    problems: list[Problem]


def check_pull_request(directory: Path, base: str, trusted_root: Path | None, *, no_work_limit: bool = False) -> Report:
    git = _Git(directory)
    commit = git("rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}").decode().strip()
    at_base = git.files(commit)
    changes = git.changes(git("merge-base", commit, "HEAD").decode().strip())
    policy_path, policy = git.registry / "policy.toml", Policy()
    if policy_path in at_base:
        policy = Policy.parse(git("cat-file", "blob", f"{commit}:{policy_path}"), f"{base}:{policy_path}")
    entries, reviews = git.registry / "entries", git.registry / "reviews"
    submitted = {_first_part(change.path, entries) for change in changes if change.path.is_relative_to(entries)}
    known = {_first_part(path, entries) for path in at_base if path.is_relative_to(entries)}
    if refusals := [
        Problem("", text) for change in changes if submitted for text in _forbidden(change, git.registry, known)
    ]:
        return Report(True, [], refusals)
    registry = Registry(directory, trusted_root, policy, no_work_limit=no_work_limit)
    if not no_work_limit and (too_heavy := next(_too_heavy(registry, submitted - known), None)):
        return Report(True, [], [too_heavy])
    standing = survey(registry)
    touched = submitted | {change.path.stem for change in changes if change.path.is_relative_to(reviews)}
    problems = [problem for problem in standing.problems if problem.entry in touched]
    for copies in standing.copies.values():
        for entry in (copy for copy in copies if copy.sha256 in submitted - known):
            original = standing.duplicate_of(entry.sha256, entry.verdict.content_sha256, entry.verifies_as_signed)
            if original and all(problem.entry != entry.sha256 for problem in problems):
                problems.append(Problem(entry.sha256, f"{entry.sha256}: a duplicate of {original}"))
    problems += [
        Problem(name, f"{name}: this entry was withdrawn") for name in sorted(submitted & standing.withdrawn.keys())
    ]
    return Report(bool(submitted), [entry for name, entry in standing.listed.items() if name in touched], problems)


def _too_heavy(registry: Registry, newcomers: set[str]) -> Iterator[Problem]:
    for name in sorted(newcomers):
        try:
            require_light(registry.bundle(name), str(registry.entries / name / BUNDLE))
        except WorkLimitError as error:
            yield Problem(name, str(error), error.exit_status)
        except ProofRunError:
            continue  # The survey names any other fault.


def _first_part(path: PurePosixPath, folder: PurePosixPath) -> str:
    return next(iter(path.relative_to(folder).parts), "")


def _forbidden(change: Change, registry: PurePosixPath, known: set[str]) -> Iterator[str]:
    """A submission may only add entries, or a first attestation to one."""
    path, entries = change.path, registry / "entries"
    if change.new_mode == _SYMLINK:
        yield f"{path}: a submission cannot bring a symlink"
    elif path.is_relative_to(registry / "reviews"):
        yield f"{path}: a submission cannot add or change a review"
    elif path == registry / "policy.toml":
        yield f"{path}: a submission cannot change the policy"
    elif not path.is_relative_to(entries):
        yield f"{path}: a submission cannot change code, or any file outside {entries}"
    elif change.old_mode != _ABSENT:
        yield f"{path}: a submission cannot {'remove' if change.new_mode == _ABSENT else 'edit'} an entry"
    elif path.parent.parent != entries or not is_digest(path.parent.name) or path.name not in ENTRY_FILES:
        yield f"{path}: a stray file; an entry holds only {', '.join(ENTRY_FILES)}"
    elif change.new_mode != _REGULAR_FILE:
        yield f"{path}: an entry's files are plain files, not executables or submodules"
    elif path.parent.name in known and path.name != ATTESTATION:
        yield f"{path}: a submission cannot edit an entry, except to add its first attestation"


class _Git:
    def __init__(self, directory: Path) -> None:
        # The registry's own directory could be a link that the pull request planted, so git starts from its parent.
        self._root = directory.absolute().parent
        self.registry = PurePosixPath(self("rev-parse", "--show-prefix").decode().strip(), directory.absolute().name)
        self._root = Path(self("rev-parse", "--show-toplevel").decode().strip())
        if directory.is_symlink():
            raise ProofRunError(f"{directory}: the registry is a symlink")

    def __call__(self, *arguments: str) -> bytes:
        done = subprocess.run(["git", "-C", str(self._root), *arguments], capture_output=True, check=False)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip() or "no common history"
            raise ProofRunError(f"--base: git {arguments[0]} failed: {cause}; is the base commit fetched?")
        return done.stdout

    def _names(self, *arguments: str) -> list[str]:
        return self(*arguments).decode(errors="backslashreplace").split("\0")[:-1]

    def files(self, commit: str) -> set[PurePosixPath]:
        return set(map(PurePosixPath, self._names("ls-tree", "-rz", "--name-only", commit, "--", str(self.registry))))

    def changes(self, since: str) -> list[Change]:
        """Committed or not, so that a submitter can check before committing."""
        fields = self._names("diff", "--raw", "-z", "--no-renames", "--ignore-submodules=none", since, "--")
        changes = [
            Change(PurePosixPath(path), *modes.lstrip(":").split()[:2])
            for modes, path in zip(fields[::2], fields[1::2], strict=True)
        ]
        for name in self._names("ls-files", "-z", "--others", "--exclude-standard", "--", str(self.registry)):
            changes.append(
                Change(PurePosixPath(name), _ABSENT, _SYMLINK if (self._root / name).is_symlink() else _REGULAR_FILE)
            )
        return changes
