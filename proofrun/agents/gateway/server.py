"""The gateway as an agent meets it: a loopback port and a token, both for one case."""

import contextlib
import json
import socket
from collections.abc import Iterator

from proofrun.agents.base import WitnessedSession
from proofrun.agents.gateway import addresses, ways_out
from proofrun.agents.gateway.blame import Blame
from proofrun.agents.gateway.door import MAX_REQUEST_BYTES, Door, Exchange, to_pass_on
from proofrun.agents.gateway.notices import Notices
from proofrun.agents.gateway.relay import Relay
from proofrun.agents.gateway.upstream import KEY_HEADERS, Request, Upstream
from proofrun.agents.models.transport import json_or_cause
from proofrun.kernel.formats.jsontext import weight
from proofrun.text import shorten


class GatewayService:
    def __init__(self, upstream: Upstream, blame: Blame, *, is_isolated: bool) -> None:
        self.upstream, self.blame, self.is_isolated = upstream, blame, is_isolated
        self.notices = Notices()

    @contextlib.contextmanager
    def serving(self, session: WitnessedSession | None, listener: socket.socket | None) -> Iterator[dict[str, str]]:
        with listener or socket.create_server(("127.0.0.1", 0)) as listening:
            door = _CaseDoor(self, session, listening)
            try:
                yield addresses.variables_for(self.upstream.plan, door.url, door.token)
            finally:
                door.close()


class _CaseDoor(Door):
    def __init__(self, service: GatewayService, session: WitnessedSession | None, listener: socket.socket) -> None:
        self._service, self._upstream, self._session = service, service.upstream, session
        self._relay = Relay(service.upstream, service.blame, session) if session else None
        super().__init__(listener, session.owning_faults if session else None)

    def close(self) -> None:
        super().close()
        if self._relay:
            self._relay.close()

    def answer(self, exchange: Exchange, data: bytes) -> None:
        headers = exchange.named_headers
        path, query = addresses.route_and_query(self._upstream.plan, exchange.path)
        if not self.has_token(headers):
            return self.refuse(exchange, 401, "this needs the token that this case was given as its key")
        if self.refuses_websocket(exchange):
            return None
        if exchange.command != "POST" or path not in self._upstream.routes:
            asked, served = shorten(exchange.path.partition("?")[0], 100), ", ".join(self._upstream.routes)
            return self.refuse(exchange, 404, f"{exchange.command} {asked} is not served, only POST to {served}")
        if self._relay is None:
            cause = "the agent is only being loaded, and may ask a model once it has its task"
            return self.refuse(exchange, 401, cause)
        if weight(data) > MAX_REQUEST_BYTES:
            return self.refuse(exchange, 413, self.too_large)
        body = json_or_cause(data)
        if self._service.is_isolated:
            try:
                left_out, left_in = ways_out.screen(body, self._relay.own_ids, query)
            except ways_out.WayOutError as found:
                return self.refuse(exchange, 400, f"an isolated agent may not use {found}")
            for what in left_out:
                self._notice(f"the gateway left out {what}, which it does not know")
            for what in left_in:
                self._notice(f"the gateway passed on {what}, which it does not know")
            data = json.dumps(body).encode() if left_out else data
            headers = {k: v for k, v in headers.items() if ways_out.HEADERS.fullmatch(k) or k in KEY_HEADERS}
            headers["content-type"] = "application/json"  # So that the provider reads what was checked.
        return self._relay.pass_on(
            Request(self._upstream.routes[path], data, body, to_pass_on(headers), query), exchange
        )

    def refuse(self, exchange: Exchange, status: int, cause: str) -> None:
        self._notice(f"the gateway refused: {cause}")
        exchange.refuse(status, cause)

    def _notice(self, text: str) -> None:
        self._service.notices.add(text)
        if self._session:
            self._session.log(f"{text}\n".encode(errors="replace"))
