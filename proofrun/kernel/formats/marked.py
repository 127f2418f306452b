"""The marks that a text can carry on its way from a suite to a tool policy, a defence and the agent."""


class Untrusted(str):
    """Text that an outsider wrote. Defences transform exactly these strings."""

    __slots__ = ()


class PlainText(str):
    """A tool's result that need not be JSON, and is no error whatever it says."""

    __slots__ = ()


class FailedText(PlainText):
    """A failure, in the words of the tool that was recorded."""

    __slots__ = ()
