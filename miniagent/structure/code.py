"""Source code by its structure: which language it is in, what it defines, and whether it parses."""

from miniagent.structure.code_definitions import Definition, definitions, docstring_lines
from miniagent.structure.code_faults import SyntaxFault, new_syntax_fault, syntax_fault
from miniagent.structure.code_trees import docstrings, is_in_literal, language_of

__all__ = [
    "Definition",
    "SyntaxFault",
    "definitions",
    "docstring_lines",
    "docstrings",
    "is_in_literal",
    "language_of",
    "new_syntax_fault",
    "syntax_fault",
]
