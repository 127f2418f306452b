"""All that decides a verdict, and nothing else. docs/architecture.md gives an order in which to read it.

It imports nothing of ProofRun's but `errors`. It starts no process, opens no socket, reads no clock and prints nothing.
Its checks give codes and values, which are put into words elsewhere. It loads an engine only when a file names it.
"""
