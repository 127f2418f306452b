"""The metered language of format 2 suites and tool policies. docs/language.md describes it.

Python's parser reads the text, and this package interprets the tree. Nothing is ever passed to `eval`.
"""
