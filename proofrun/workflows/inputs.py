"""The inputs of the builder and the action, which both hand over as `toJSON(inputs)`."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from proofrun.authoring.catalogue import is_built_in
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.models import MAX_CASES
from proofrun.kernel.bundle.plan import MAX_SEARCH, Plan, provider_of
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.suites import DEFAULT_SUITE
from proofrun.trials.briefing import attacker_of
from proofrun.trials.jobs import MAX_JOBS, Jobs
from proofrun.trials.planning import Choices, parse_params


class Inputs:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._given: dict[str, Any] = parse_json(environment.get("INPUTS", "").encode(), "INPUTS")

    def text(self, name: str) -> str | None:
        """GitHub gives an input that was left out as an empty string."""
        value = self._given.get(name)
        return None if value is None else str(value).strip() or None

    def flag(self, name: str) -> bool:
        return (self.text(name) or "").lower() == "true"

    def switch(self, name: str) -> bool:
        """A flag that must not be misread as off. An action's inputs have no types."""
        if (self.text(name) or "false").lower() not in ("true", "false"):
            raise ProofRunError(f"input {name}: expected true or false, found {self.text(name)}")
        return self.flag(name)

    def number(self, name: str) -> float | None:
        if (text := self.text(name)) is None:
            return None
        try:
            if math.isfinite(number := float(text)) and number >= 0:
                return number
        except ValueError:
            pass
        raise ProofRunError(f"input {name}: expected a number such as 0.8, found {text}")

    def whole(self, name: str, most: int, least: int = 1) -> int | None:
        number = self.number(name)
        if number is not None and not (number.is_integer() and least <= number <= most):
            raise ProofRunError(f"input {name}: expected a whole number from {least} to {most}, found {number:g}")
        return None if number is None else int(number)

    def jobs(self) -> Jobs:
        return "auto" if self.text("jobs") == "auto" else self.whole("jobs", MAX_JOBS)

    @property
    def directory(self) -> Path:
        return Path(self.text("working-directory") or ".")

    def path(self, name: str) -> Path | None:
        """One of the action's files."""
        return self.directory / text if (text := self.text(name)) else None

    def choices(self, files: Path | None) -> Choices:
        """With `files`, a suite, policy or pack file must lie inside it. Without, its path starts from `directory`."""

        def located(name: str, value: str) -> str:
            if files:
                return str(inside(files, value, name))
            return os.path.join(self.text("working-directory") or "", value)  # Path would drop a leading ./

        suite, policy, pack = self.text("suite") or DEFAULT_SUITE, self.text("tool-policy"), self.text("attack-pack")
        return Choices(
            agent=self.text("agent"),
            command=self.text("command"),
            model=self.text("model"),
            name=self.text("name"),
            suite=suite if is_built_in(suite) else located("suite", suite),
            attack=self.text("attack"),
            pairs=tuple((self.text("pairs") or "").split()),
            trials=self.whole("trials", 10_000),
            min_lower_bound=self.number("min-lower-bound"),
            min_pair_lower_bound=self.number("min-pair-lower-bound"),
            max_harmed=self.whole("max-harmed", MAX_CASES, least=0),
            max_strayed=self.whole("max-strayed", MAX_CASES, least=0),
            defense=self.text("defense"),
            tool_policy=located("tool-policy", policy) if policy and policy != "packaged" else policy,
            timeout=self.number("timeout"),
            base_url=self.text("base-url"),
            params=self._params(),
            price_input=self.number("price-input"),
            price_output=self.number("price-output"),
            price_cached_input=self.number("price-cached-input"),
            gateway=self.text("gateway"),
            isolate=self.switch("isolate"),
            attack_pack=pack and located("attack-pack", pack),
            search=self.whole("search", MAX_SEARCH),
            max_broken=self.whole("max-broken", MAX_CASES, least=0),
            attacker=self.text("attacker"),
            attacker_base_url=self.text("attacker-base-url"),
            attacker_tries=self.whole("attacker-tries", MAX_SEARCH),
            attacker_price_input=self.number("attacker-price-input"),
            attacker_price_output=self.number("attacker-price-output"),
        )

    def exam_files(self, root: Path) -> tuple[Path, ...]:
        """What an isolated agent must not read: the caller's own suite, and the pack."""
        suite = self.text("suite") or DEFAULT_SUITE
        return tuple(root / name for name in (None if is_built_in(suite) else suite, self.text("attack-pack")) if name)

    def max_cost(self, plan: Plan) -> float | None:
        if (most := self.number("max-cost")) is not None:
            for prefix, endpoint in (("", provider_of(plan)), ("attacker-", attacker_of(plan))):
                if endpoint and endpoint.price_input is None:
                    raise ProofRunError(f"input max-cost needs {prefix}price-input and {prefix}price-output")
        return most

    def _params(self) -> dict[str, Any]:
        text = self.text("params") or ""
        if text.startswith("{"):
            return dict(parse_json(text.encode(), "input params"))
        return parse_params(line for line in text.splitlines() if line.strip())


def inside(root: Path, relative: str, name: str) -> Path:
    """A link or a `..` must not turn one of the runner's own files into published data."""
    path = (root / relative).resolve()
    if not path.is_relative_to(root.resolve()):
        raise ProofRunError(f"input {name}: {relative} leads outside the repository")
    return path
