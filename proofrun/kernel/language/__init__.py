"""The metered language of format 2 suites and tool policies. docs/language.md describes it.

Python's parser reads the text, and this package interprets the tree. Nothing is ever passed to `eval`.
"""

from proofrun.language.changes import compile_change, compile_path, replaced
from proofrun.language.expressions import Expression, compile_expression
from proofrun.language.syntax import LanguageError, did_you_mean
from proofrun.language.values import Budget, EvaluationError

__all__ = [
    "Budget",
    "EvaluationError",
    "Expression",
    "LanguageError",
    "compile_change",
    "compile_expression",
    "compile_path",
    "did_you_mean",
    "replaced",
]
