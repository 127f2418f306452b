"""Tool policies, for runs and for a user's own tools. docs/tool-policy.md describes the language."""

from proofrun.kernel.rules.policy import Decision, Rule
from proofrun.rules.guard import Approver, CallDeniedError, Guard, StateProvider
from proofrun.rules.policy import ToolPolicy

__all__ = ["Approver", "CallDeniedError", "Decision", "Guard", "Rule", "StateProvider", "ToolPolicy"]
