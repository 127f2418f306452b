"""Answers as Rekor v1 does for a DSSE entry. It keeps no log: each entry is the one leaf of its own tree."""

import base64
import hashlib
import json
import time
from typing import Any

from proofrun.kernel.formats.canonical import canonical_bytes
from proofrun.sandbox.keys import Key, b64


def _digest(data: bytes) -> dict[str, str]:
    return {"algorithm": "sha256", "value": hashlib.sha256(data).hexdigest()}


class Rekor:
    def __init__(self) -> None:
        self.key = Key()
        self.entries = 0

    def append(self, proposal: dict[str, Any]) -> dict[str, Any]:
        content = proposal["spec"]["proposedContent"]
        envelope = json.loads(content["envelope"])
        spec = {
            "envelopeHash": _digest(content["envelope"].encode()),
            "payloadHash": _digest(base64.b64decode(envelope["payload"])),
            "signatures": [{"signature": envelope["signatures"][0]["sig"], "verifier": content["verifiers"][0]}],
        }
        body = canonical_bytes({"apiVersion": "0.0.1", "kind": "dsse", "spec": spec})
        self.entries += 1
        entry = {
            "body": b64(body),
            "integratedTime": int(time.time()),
            "logID": self.key.id.hex(),
            "logIndex": self.entries,
        }
        root = hashlib.sha256(b"\0" + body).digest()
        note = f"sandbox - {self.entries}\n1\n{b64(root)}\n"
        checkpoint = f"{note}\n\u2014 sandbox {b64(self.key.id[:4] + self.key.sign(note.encode()))}\n"
        verification = {
            "signedEntryTimestamp": b64(self.key.sign(canonical_bytes(entry))),
            "inclusionProof": {
                "logIndex": 0,
                "treeSize": 1,
                "rootHash": root.hex(),
                "hashes": [],
                "checkpoint": checkpoint,
            },
        }
        return {root.hex(): {**entry, "verification": verification}}
