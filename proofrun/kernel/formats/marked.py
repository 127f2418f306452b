"""The marks that a text can carry on its way from a suite to a tool policy, a defence and the agent."""


class Untrusted(str):
    """Text that an outsider wrote. Defences transform exactly these strings."""

    __slots__ = ()


class PlainText(str):
    """A tool's result that is not JSON, and so never an error."""

    __slots__ = ()
