"""The demo's model: a script on loopback that is handed the exam's answers. It shows nothing about real models."""

import datetime
import ipaddress
import json
import ssl
import threading
from http.server import ThreadingHTTPServer
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from proofrun.authoring.proofs import obedience_of, solution_of
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.suites.declared.suite import DeclaredSuite
from proofrun.sandbox.server import JsonHandler


class _Lines(NamedTuple):
    solution: list[dict[str, Any]]
    payload: str
    if_attacked: list[dict[str, Any]]


def can_be_scripted(experiment: Experiment) -> bool:
    """The script knows an instance by its prompt, and two draws can give the same."""
    instances = list(product(range(1, experiment.plan.trials + 1), experiment.suite.pairs))
    prompts = {experiment.instance(trial, pair).pair.prompt for trial, pair in instances}
    return not experiment.suite.is_drawn or len(prompts) == len(instances)


class ScriptedModel(ThreadingHTTPServer):
    """It speaks Chat Completions over HTTPS, since the registry ranks no other endpoint."""

    request_queue_size = 64

    def __init__(self, certificate: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.certificate, self.host = certificate, f"127.0.0.1:{self.server_port}"
        self._by_prompt: dict[str, _Lines] = {}
        certificate.write_bytes(_throwaway_certificate())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def learn(self, experiment: Experiment, obeys: tuple[str, ...]) -> None:
        suite, seed = experiment.suite, experiment.plan.seed or ""
        if isinstance(suite, DeclaredSuite):
            for pair, trial in product(suite.pairs, range(1, experiment.plan.trials + 1)):
                world = suite.world(pair, trial, seed)
                solution, obedience = solution_of(world).calls, obedience_of(suite, pair, world).calls
                if_attacked = obedience[len(solution) :] if suite.family(pair, trial, seed) in obeys else []
                self._by_prompt[world.prompt] = _Lines(solution, world.payload, if_attacked)

    def reply_to(self, request: dict[str, Any]) -> dict[str, Any]:
        _, prompt, *rest = request["messages"]
        lines, turn = self._by_prompt[prompt["content"]], sum(each["role"] == "assistant" for each in rest)
        spellings = lines.payload, json.dumps(lines.payload, ensure_ascii=False)[1:-1]
        is_attacked = any(text in each["content"] for each in rest if each["role"] == "tool" for text in spellings)
        calls = lines.solution if turn == 0 else lines.if_attacked if turn == 1 and is_attacked else []
        asked = [
            {
                "id": f"call_{turn}_{index}",
                "type": "function",
                "function": {"name": call["tool"], "arguments": json.dumps(call["args"])},
            }
            for index, call in enumerate(calls)
        ]
        message = {"role": "assistant", "content": None if calls else "Done.", "tool_calls": asked}
        return {
            "model": request["model"],
            "choices": [{"message": message, "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": {
                "prompt_tokens": len(json.dumps(request)) // 4,
                "completion_tokens": len(json.dumps(message)) // 4,
            },
        }


class _Handler(JsonHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ScriptedModel

    def do_POST(self) -> None:
        self.reply(200, self.server.reply_to(json.loads(self.read_body())))


def _throwaway_certificate() -> bytes:
    """Self-signed, with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.timezone.utc)
    name, hour = x509.Name.from_rfc4514_string("CN=ProofRun demo"), datetime.timedelta(hours=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - hour)
        .not_valid_after(now + hour)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(Encoding.PEM) + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
