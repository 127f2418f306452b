"""The mark that outsiders' text carries on its way from a suite to a tool policy and a defence."""


class Untrusted(str):
    """Text that an outsider wrote. Defences transform exactly these strings."""

    __slots__ = ()
