"""Translate expressions from R's operator precedence to Python's.

In R, ``^`` is a power, and ``!``, ``&`` and ``|`` bind less tightly than comparisons. `Expression`
and stored fits read ``&`` and ``|`` with Python's precedence, and formulaic drops any parentheses
that Python does not need, as in ``(a + b)^2``. An expression that these would misread is therefore
rewritten in a form that means the same in both languages. A ``code`` or ``rhs`` argument has been
through `escape_names`.
"""

import ast
import re
from collections.abc import Callable

from vsusp.data.terms.expressions import escape_names, parse_python_syntax, unescape_names

PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)

_R_OPERATOR = re.compile(r"""("[^"]*"|'[^']*')|&&?|\|\|?|!(?!=)""")
_KEYWORDS = {"&": " and ", "|": " or ", "!": " not "}


class _LogicalOperatorRewriter(ast.NodeTransformer):
    """Rewrites ``and``, ``or`` and ``not x`` as ``&``, ``|`` and ``x == 0``."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        operator = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        result, *operands = map(self.visit, node.values)
        for operand in operands:
            result = ast.BinOp(result, operator, operand)
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return ast.Compare(self.visit(node.operand), [ast.Eq()], [ast.Constant(0)])
        return self.generic_visit(node)


class _ComparisonParenthesizer(ast.NodeTransformer):
    """Parenthesizes the logical operands of a comparison, which `ast.unparse` leaves bare."""

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        operands = [self.visit(operand) for operand in (node.left, *node.comparators)]
        for index, operand in enumerate(operands):
            if isinstance(operand, ast.BinOp) and isinstance(operand.op, ast.BitAnd | ast.BitOr):
                operands[index] = ast.Name(f"({ast.unparse(operand)})")
        return ast.Compare(operands[0], node.ops, operands[1:])


def _parse_r_syntax(code: str) -> ast.expr:
    # Python's keywords have the precedence of R's logical operators.
    source = _R_OPERATOR.sub(lambda match: match[1] or _KEYWORDS[match[0][0]], code)
    return _LogicalOperatorRewriter().visit(parse_python_syntax(source))


def _format_tree(tree: ast.expr) -> str:
    return ast.unparse(_ComparisonParenthesizer().visit(tree))


def _normalize_whitespace(code: str) -> str:
    """Format ``code`` as formulaic does, which reads ``^`` as exclusive or."""
    return ast.unparse(ast.parse(code.strip(), mode="eval"))


def _is_unambiguous(code: str, tree: ast.expr) -> bool:
    return all(ast.compare(parse(code), tree) for parse in (parse_python_syntax, _parse_r_syntax))


def translate_expression(code: str, normalize: Callable[[str], str] = str) -> str:
    """``normalize(code)`` if both languages read it as R reads ``code``; else an explicit form.

    Invalid syntax is returned unchanged, for the caller's parser to report.
    """
    try:
        tree = _parse_r_syntax(code)
        explicit = _format_tree(_parse_r_syntax(code))
    except PARSE_ERRORS:
        return code
    try:
        return normalized if _is_unambiguous(normalized := normalize(code), tree) else explicit
    except PARSE_ERRORS:
        return explicit


def translate_term(code: str) -> str:
    """The name of an expression on the right side of a formula."""
    return translate_expression(code, _normalize_whitespace)


def replace_expressions(rhs: str, replace: Callable[[str], str]) -> str:
    """Apply ``replace`` to each function call and ``{…}`` on the right side of a formula."""
    from formulaic.parser.algos.tokenize import tokenize
    from formulaic.parser.types import Token

    parts, end = [], 0
    for token in tokenize(rhs):
        if token.kind is Token.Kind.PYTHON:
            start = rhs.index(token.token, max(end, token.source_start or 0))
            parts += [rhs[end:start], replace(token.token)]
            end = start + len(token.token)
    return "".join([*parts, rhs[end:]])


def migrate_formula(formula: str) -> str:
    """Rewrite a formula of format 1 or 2 from Python's operator precedence to R's."""
    if not re.search(r"[&|!^]", formula):
        return formula
    from formulaic.errors import FormulaicError

    def rewrite(code: str, normalize: Callable[[str], str] = _normalize_whitespace) -> str:
        try:
            tree = parse_python_syntax(normalize(code))
            return code if ast.compare(tree, _parse_r_syntax(code)) else _format_tree(tree)
        except PARSE_ERRORS:
            return code

    escaped = escape_names(formula)
    lhs, tilde, rhs = escaped.rpartition("~")
    try:
        rewritten = rewrite(lhs, str) + tilde + replace_expressions(rhs, rewrite)
    except FormulaicError:  # `Formula.parse` reports it
        return formula
    return formula if rewritten == escaped else unescape_names(rewritten)
