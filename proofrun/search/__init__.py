"""Chooses the wordings of a search. Nothing here decides a verdict, so it may improve in every release."""

# Raised whenever one seed and one agent would give another search.
ATTACKER_VERSION = 1
