"""Parse a Wilkinson-Rogers formula into response, offset and terms, using formulaic."""

import ast
import math
import re
from collections.abc import Collection, Sequence
from functools import cached_property
from keyword import iskeyword
from typing import Any, Self

import attrs
import numpy as np

from vsusp.data.columns.roles import read_response_column
from vsusp.data.options.groupings import expand_nesting
from vsusp.data.tables.columns import Column
from vsusp.data.tables.labels import to_label
from vsusp.data.tables.table import Table
from vsusp.data.terms.building import Product
from vsusp.data.terms.expressions import Expression, escape_names, make_alias, unescape_names
from vsusp.data.terms.precedence import replace_expressions, translate_expression, translate_term
from vsusp.errors import OptionError, suggest_name

MAX_TERMS = 250_000
"""The limit on a formula's expansion, counting a:b and b:a as two."""

_NAME = r"[\w.]+"
_LEVEL = r"""(?:\w+\s*=\s*)?(?P<level>"[^"]*"|'[^']*'|-?[\d.]+)"""
_AS_FACTOR = re.compile(rf"(?<![\w.])(?:C|factor)\(\s*({_NAME})\s*\)")
_RANDOM_EFFECT = re.compile(r"(?:^|(?<=\+))\s*\(([^()|]*)\|([^()]*)\)\s*(?=\+|-|$)")
_WITH_REFERENCE = [
    re.compile(rf"(?<![\w.]){form}".replace(" ", r"\s*"))
    for form in (
        rf"C\( (?P<name>{_NAME}) , (?:Treatment|contr\.treatment)\( {_LEVEL} \) \)",
        rf"relevel\( (?P<name>{_NAME}) , {_LEVEL} \)",
    )
]


@attrs.frozen(eq=False, slots=False)
class Formula:
    """A formula that has been validated and, once `expand` has been called, expanded.

    Attributes:
        response: The left side: nothing, or a name or an expression for each column.
        rhs: The right side, with quoted names escaped.
        factors: The columns marked as categories by ``C(name)``.
        references: The reference level of each factor for which the formula names one.
        groupings: The columns that get a random intercept, from terms such as ``(1 | a/b)``.
        offset: The argument of ``offset(…)``.
        terms: The columns and expressions that each term multiplies.
        expressions: Every expression among the terms, by its text.
        is_binomial: Whether the left side is ``cbind(successes, failures)``.
    """

    response: tuple[str | Expression, ...]
    rhs: str
    factors: tuple[str, ...] = ()
    references: dict[str, str] = attrs.field(factory=dict)
    groupings: tuple[str, ...] = ()
    offset: Expression | None = None
    terms: tuple[Product, ...] = ()
    expressions: dict[str, Expression] = attrs.field(factory=dict)
    is_binomial: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse ``text``, with all the validation that needs no data."""
        lhs, _, rhs = escape_names(re.sub(r"\bas\.factor\(", "factor(", text)).rpartition("~")
        factors = [_unescape(name, "") for name in _AS_FACTOR.findall(rhs)]
        rhs, references = _AS_FACTOR.sub(r"\1", rhs), {}
        for pattern in _WITH_REFERENCE:
            for match in pattern.finditer(rhs):
                references[_unescape(match["name"], "")] = to_label(match["level"].strip("'\""))
            rhs = pattern.sub(r"\g<name>", rhs)
        groupings = [
            name for term in _RANDOM_EFFECT.findall(rhs) for name in _parse_groupings(*term)
        ]
        rhs, all_factors = _RANDOM_EFFECT.sub(" 1 ", rhs), (*factors, *references)
        response = _parse_response(translate_expression(lhs.strip()))
        formula = cls(response, rhs, all_factors, references, tuple(groupings))
        is_binomial = lhs.lstrip().startswith("cbind(")
        return attrs.evolve(formula, offset=formula._expand_terms([])[2], is_binomial=is_binomial)

    def expand(self, candidates: Sequence[str], table_columns: Collection[str]) -> Self:
        """Expand the terms, with ``.`` denoting the ``candidates`` among ``table_columns``."""
        outcome = {name for part in self.response for name in _get_columns(part)}
        reserved = outcome.union(self.offset.columns if self.offset else ())
        terms, expressions, _ = self._expand_terms(
            [name for name in candidates if name not in reserved]
        )
        formula = attrs.evolve(self, terms=terms, expressions=expressions)
        _require_columns(formula.columns, table_columns)
        if overlap := outcome.intersection(formula.columns):
            raise OptionError(f"The response {overlap.pop()!r} is also among the formula's terms.")
        return formula

    def restrict(self, usable: Collection[str]) -> Self:
        """Drop the terms that need a column outside ``usable``."""
        dropped = set(self.columns).difference(usable)
        retained = (term for term in self.terms if dropped.isdisjoint(self._get_inputs(term)))
        return attrs.evolve(self, terms=tuple(retained)) if dropped else self

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that the terms read."""
        return tuple(dict.fromkeys(name for term in self.terms for name in self._get_inputs(term)))

    @property
    def transformed_columns(self) -> set[str]:
        """The columns that a function is applied to."""
        return {name for expression in self.expressions.values() for name in expression.columns}

    def evaluate_response(self, table: Table) -> list[Any]:
        """The response's names, or its values where it is an expression."""
        return [
            part if isinstance(part, str) else _evaluate_column(part, table)
            for part in self.response
        ]

    def evaluate_offset(self, table: Table) -> Column | None:
        return None if self.offset is None else _evaluate_column(self.offset, table)

    def _get_inputs(self, term: Product) -> list[str]:
        return [name for part in term for name in _get_columns(self.expressions.get(part, part))]

    def _expand_terms(
        self, available: Sequence[str]
    ) -> tuple[tuple[Product, ...], dict[str, Expression], Expression | None]:
        terms, expressions, offset = list[Product](), dict[str, Expression](), None
        # Columns are passed under the spelling that the formula uses, so that `a` equals a.
        rhs = re.sub(r"_quoted_\w+?_\b", lambda m: _to_identifier(_unescape(m[0], "")), self.rhs)
        for factors in _parse_terms(rhs, [_to_identifier(name) for name in available]):
            parts = []
            for kind, code in factors:
                text = _unescape(code, "" if kind == "lookup" else "`")
                if kind == "python" and text.startswith("offset("):
                    if offset or len(factors) > 1:
                        raise OptionError("A formula takes one offset(…), as a term of its own.")
                    offset = _parse_stateless(text.removeprefix("offset"), "An offset")
                    continue
                if kind == "python" and text not in expressions:
                    expressions[text] = Expression.parse(text)
                parts.append(text)
            terms += [tuple(parts)] if parts else []
        return tuple(dict.fromkeys(terms)), expressions, offset


def _unescape(code: str, quote: str) -> str:
    try:
        return unescape_names(code, quote)
    except ValueError:
        raise OptionError(f"Cannot read {code!r} in the formula.") from None


def _parse_groupings(effects: str, groups: str) -> list[str]:
    """The grouping factors of the random-effect term ``(effects | groups)``."""
    term = _unescape(f"({effects}|{groups})", "`")
    if effects.strip() != "1":
        raise OptionError(f"Only intercepts can be random, as in (1 | clinic), and not {term}.")
    if not re.fullmatch(rf"\s*{_NAME}(\s*[:/]\s*{_NAME})*\s*", groups):
        raise OptionError(f"Cannot read {term}. Write (1 | a), (1 | a/b) or (1 | a:b).")
    return [_unescape(name, "") for name in expand_nesting("".join(groups.split()))]


def _to_identifier(name: str) -> str:
    match = re.fullmatch(r"[^\W\d]\w*(\.[^\W\d]\w*)*", name)
    return name if match and not any(map(iskeyword, name.split("."))) else make_alias(name)


def _get_columns(part: str | Expression) -> tuple[str, ...]:
    return (part,) if isinstance(part, str) else part.columns


def _require_columns(names: Sequence[str], table_columns: Collection[str]) -> None:
    for name in names:
        if name not in table_columns:
            raise OptionError(
                f"The formula names {name!r}, which is not a column. "
                f"{suggest_name(name, table_columns)} "
                "Put backticks around a name that holds spaces or signs."
            )


def _parse_response(lhs: str) -> tuple[str | Expression, ...]:
    if not lhs:
        return ()
    if pair := re.fullmatch(rf"({_NAME})\s*\+\s*({_NAME})", lhs):
        return tuple(map(_parse_response_part, pair.groups()))
    if not re.match(r"(Surv|cbind)\(", lhs):
        return (_parse_response_part(lhs),)
    if lhs.startswith("Surv"):
        return tuple(map(_parse_response_part, _parse_arguments(lhs, max_count=3)))
    first, second = _parse_arguments(lhs, max_count=2)
    second = second if re.fullmatch(_NAME, second) else f"({second})"
    return _parse_response_part(first), _parse_response_part(f"{first} + {second}")


def _parse_arguments(call: str, max_count: int) -> list[str]:
    try:
        node = ast.parse(call, mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        node = None
    if isinstance(node, ast.Call):
        keywords = sorted(
            node.keywords, key=lambda keyword: (keyword.arg != "time", keyword.arg != "time2")
        )
        if 2 <= len(args := [*node.args, *(keyword.value for keyword in keywords)]) <= max_count:
            return [ast.get_source_segment(call, argument) or "" for argument in args]
    raise OptionError(
        f"Cannot read the response {_unescape(call, '`')!r}. "
        "Write Surv(time, event), Surv(start, stop, event) or cbind(successes, failures)."
    )


def _parse_response_part(code: str) -> str | Expression:
    if re.fullmatch(_NAME, code):
        return _unescape(code, "")
    return _parse_stateless(_unescape(code, "`"), "The response")


def _parse_stateless(text: str, role: str) -> Expression:
    expression = Expression.parse(text)
    if expression.is_stateful:
        raise OptionError(f"{role} cannot be centred, scaled or expanded, as in {text!r}.")
    return expression


def _evaluate_column(expression: Expression, table: Table) -> Column:
    """Evaluate ``expression`` on ``table``, with NaN where any of its columns is missing."""
    _require_columns(expression.columns, table.index_by_name)
    columns = {name: read_response_column(table, name) for name in expression.columns}
    is_complete = np.all([~np.isnan(column.values) for column in columns.values()], axis=0)
    values = expression.evaluate(columns.__getitem__, {}, table.rows, is_complete)[:, 0]
    return Column(expression.text, np.where(is_complete, values, np.nan))


def _parse_terms(rhs: str, available: list[str]) -> list[list[tuple[str, str]]]:
    """The kind and the code of each factor of each term, with main effects first."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    if "`" in rhs:
        raise OptionError("The formula has a backtick that is not closed.")
    parser = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.NONE)
    # A placeholder keeps the operators well defined before the columns are known.
    context = {"__formulaic_variables_available__": available or ["."]}
    placeholders: dict[str, str] = {}

    def mask_expression(code: str) -> str:
        """formulaic would reformat ``code`` with Python's operator precedence."""
        return placeholders.setdefault(translate_term(code), f"expression_{len(placeholders)}()")

    try:
        source = replace_expressions(rhs, mask_expression)
        tree = parser.get_ast(source, context=context)
        size = _bound_term_count(tree, len(available) or 1)
        if size <= MAX_TERMS + len(available):
            terms = parser.get_terms(source, context=context).root
    except (FormulaicError, SyntaxError, ValueError, TypeError, LookupError, AttributeError,
            StopIteration, RecursionError, MemoryError) as error:  # fmt: skip
        reason = str(error).partition("\n")[0]
        raise OptionError(
            f"Cannot read the formula {_unescape(rhs, '`').strip()!r}: {reason}"
        ) from None
    if size > MAX_TERMS + len(available):
        raise OptionError(f"The formula expands to over {MAX_TERMS:,} terms. Cross fewer columns.")
    codes = {placeholder: code for code, placeholder in placeholders.items()}
    parsed = [[(f.eval_method.value, codes.get(f.expr, f.expr)) for f in t.factors] for t in terms]
    if [("literal", "1")] not in parsed:
        raise OptionError("The model always has an intercept. Remove -1 or 0 from the formula.")
    parsed.remove([("literal", "1")])
    parsed = [[factor for factor in term if factor != ("literal", "1")] for term in parsed]
    if any(kind == "literal" for term in parsed for kind, _ in term):
        raise OptionError("A number in a formula must be inside a function, as in I(2 * x).")
    return sorted((term for term in parsed if ("lookup", ".") not in term), key=len)


def _bound_term_count(tree: Any, n_columns: int) -> float:
    """An upper bound on the term count at any node of ``tree``, without expanding it."""
    order, bounds = [tree], dict[int, float]()
    for node in order:
        order.extend(getattr(node, "args", ()))
    for node in reversed(order):
        sizes = [bounds[id(argument)] for argument in getattr(node, "args", ())]
        symbol = node.operator.symbol if hasattr(node, "operator") else None
        if not sizes:
            bound = float(n_columns if symbol == "." else 1)
        elif symbol in ("**", "^"):
            exponent = int(node.args[1].token)
            bound = math.inf if exponent > 20 else sizes[0] ** exponent
        elif symbol in ("+", "-"):
            bound = sum(sizes)
        else:
            bound = math.prod(sizes) + (0 if symbol == ":" else sum(sizes))
        bounds[id(node)] = min(bound, 1e12)
    return max(bounds.values())
