"""Gives one case a fresh process, isolated or not, with its services open for just as long."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from proofrun.agents.base import Service, Session
from proofrun.agents.endings import Ending
from proofrun.agents.processes import Child, Launcher
from proofrun.agents.surroundings import Surroundings

if TYPE_CHECKING:
    from proofrun.agents.isolation.bubblewrap import Isolator

WHAT_ISOLATION_WITHHOLDS = (
    "An isolated agent has only the libraries of its directory and of its interpreter (--python), only the variables "
    "that --pass-env names, and no model unless you give --gateway"
)
_NO_PROXY = ("no_proxy", "NO_PROXY")
# We read an agent's output as UTF-8, but Python would write it in the machine's locale. Isolation sets its own locale.
_UTF8_PIPES = {"PYTHONIOENCODING": "utf-8:backslashreplace"}


class Starter:
    def __init__(
        self,
        log: Callable[[bytes], None],
        surroundings: Surroundings,
        gateway: Service | None,
        isolator: "Isolator | None" = None,
    ) -> None:
        self.is_isolated = isolator is not None
        self.excess_in_loading: str | None = None
        # A fork would share whatever the import built, such as a client with another case's token.
        self.allows_forks = not (gateway or isolator)
        self.log, self.surroundings, self._gateway, self._isolator = log, surroundings, gateway, isolator
        self._launcher: Launcher | None = None

    def open(self) -> None:
        if not self._isolator:
            self._launcher = Launcher(self.log, self.surroundings)

    @contextmanager
    def running(self, argv: Sequence[str], session: Session | None, *own: Service) -> Iterator[Child]:
        """No session is given while the agent is only being loaded. Nothing of the process outlives the block."""
        services = [*own, *filter(None, [self._gateway])]
        variables = past_any_proxy(self.surroundings.variables) if services else {}
        with ExitStack() as stack:
            cell = stack.enter_context(closing(self._isolator.cell(len(services)))) if self._isolator else None
            for index, service in enumerate(services):
                variables |= stack.enter_context(service.serving(session, cell.listeners[index] if cell else None))
            if cell:
                on_excess = partial(session.end, Ending.LIMIT) if session else self._note_excess
                child = cell.start(argv, {**self.surroundings.variables, **variables}, on_excess)
            else:
                assert self._launcher is not None
                child = self._launcher.launch(argv, _UTF8_PIPES | variables)
            stack.callback(child.kill)
            yield child

    def _note_excess(self, cause: str) -> None:
        self.excess_in_loading = cause

    def close(self) -> None:
        if self._launcher:
            self._launcher.close()


def past_any_proxy(environment: Mapping[str, str]) -> dict[str, str]:
    """A proxy cannot reach loopback, and would see the token. Clients differ on which spelling they read."""
    hosts = [host.strip() for name in _NO_PROXY for host in environment.get(name, "").split(",") if host.strip()]
    return dict.fromkeys(_NO_PROXY, "*" if "*" in hosts else ",".join(dict.fromkeys([*hosts, "127.0.0.1"])))
