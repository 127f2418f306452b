"""Suites declared as data, in any domain: `proofrun-suite/2`."""
