"""Expressions in formulas, such as ``log(x)``. They are interpreted, never run as Python."""

import ast
import keyword
import re
from collections.abc import Callable, Mapping
from typing import Any, Self

import attrs
import numpy as np

from vsusp._utils.json_values import to_jsonable
from vsusp.arrays import Floats, Ints
from vsusp.data.tables.columns import Column
from vsusp.data.tables.labels import to_label
from vsusp.errors import DataError, OptionError, VsuspError, suggest_name

_FUNCTIONS: dict[str, Any] = {
    "I": np.positive,
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tanh", "floor", "minimum", "maximum")},
}
# formulaic's stateful transforms, with their options in positional order.
_TRANSFORMS = {
    "center": (),
    "scale": (),
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree"),
    "cr": ("df", "knots"),
}
_FIXED_OPTIONS = {"bs": {"extrapolation": "extend"}, "cr": {"constraints": "center"}}
_OPERATORS: dict[type, Any] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.Pow: np.power, ast.Mod: np.mod, ast.USub: np.negative, ast.UAdd: np.positive},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal},
    **{ast.Eq: np.equal, ast.NotEq: np.not_equal},
    **{ast.BitAnd: np.logical_and, ast.BitOr: np.logical_or},
}
_MAX_BASIS_COLUMNS = 50
_MAX_LENGTH = 1000
# A column may be named like one of Python's keywords, as lambda, class and yield often are.
_KEYWORDS = "|".join(word for word in keyword.kwlist if word not in ("True", "False"))
_QUOTED = re.compile(
    rf"""("[^"]*"|'[^']*'|%in%)|`([^`]+)`|(?<![\w.])((?:\w+\.)*(?:{_KEYWORDS})(?:\.\w+)*)(?![\w.])"""
)
_ALIAS = re.compile(r"_quoted_([0-9a-f]+)_")

Lookup = Callable[[str], Column]
Evaluator = Callable[[Lookup, dict[str, Any]], Any]


def escape_names(text: str) -> str:
    """Replace each `quoted name` and keyword by an identifier that encodes it in hexadecimal."""
    return _QUOTED.sub(lambda match: match[1] or make_alias(match[2] or match[3]), text)


def make_alias(name: str) -> str:
    return f"_quoted_{name.encode(errors='replace').hex()}_"


def unescape_names(text: str, quote: str = "`") -> str:
    """Invert `escape_names`."""
    return _ALIAS.sub(lambda m: quote + bytes.fromhex(m[1]).decode() + quote, text)


def parse_python_syntax(code: str) -> ast.expr:
    """Parse with Python's operator precedence, except that ``^`` is a power."""
    source = re.sub(r"""("[^"]*"|'[^']*')|\^""", lambda match: match[1] or "**", code)
    return ast.parse(source.strip(), mode="eval").body


@attrs.frozen(eq=False)
class Expression:
    """An expression that holds only columns, numbers, operators and listed functions.

    Attributes:
        text: The expression, with Python's operator precedence; see `precedence`.
        columns: The columns that it reads.
        is_stateful: Whether it has a transform whose state is fitted to the training rows.
    """

    text: str
    columns: tuple[str, ...]
    is_stateful: bool
    _evaluator: Evaluator

    @classmethod
    def parse(cls, text: str) -> Self:
        if len(text) > _MAX_LENGTH:
            raise OptionError(
                f"An expression in a formula may have {_MAX_LENGTH:,} characters at most."
            )
        compiler = _Compiler(text)
        try:
            evaluator = compiler.compile_node(parse_python_syntax(escape_names(text)))
        except VsuspError:
            raise
        except SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError:
            raise OptionError(f"Cannot read {text!r} in the formula.") from None
        return cls(text, tuple(dict.fromkeys(compiler.columns)), compiler.is_stateful, evaluator)

    def __reduce__(self) -> Any:
        return Expression.parse, (self.text,)

    def evaluate(
        self, lookup: Lookup, state: dict[str, Any], rows: Ints, is_complete: Any = np.True_
    ) -> Floats:
        """Values (row, column), finite where ``is_complete``. An empty ``state`` is fitted."""
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(self._evaluator(lookup, state), float)
        except VsuspError:
            raise
        except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
            raise DataError(f"Cannot compute {self.text!r}: {error}") from None
        if values.ndim not in (1, 2) or len(values) != len(rows):
            raise OptionError(f"{self.text!r} in the formula must use a column.")
        values = values[:, None] if values.ndim == 1 else values
        if (is_invalid := ~np.isfinite(values).all(axis=1) & is_complete).any():
            first = np.argmax(is_invalid)
            inputs = ", ".join(f"{name} is {lookup(name).values[first]:g}" for name in self.columns)
            raise DataError(
                f"{self.text!r} is not finite in row {rows[first]}, where {inputs}. "
                "Change the transform, or leave such rows out."
            )
        return values


@attrs.define
class _Compiler:
    """Compiles a syntax tree to nested closures, and rejects any node outside an allowlist."""

    text: str
    columns: list[str] = attrs.field(factory=list)
    is_stateful: bool = False

    def compile_node(self, node: ast.expr) -> Evaluator:
        match node:
            case ast.Constant(int() | float() as value):
                number = np.float64(value)
                return lambda lookup, state: number
            case ast.Name() | ast.Attribute():
                name = self.register_column(node)
                return lambda lookup, state: _get_numeric_values(lookup(name))
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [ast.Constant(str(level))]):
                name, is_equality = self.register_column(left), isinstance(op, ast.Eq)
                return lambda lookup, state: abs(
                    _compute_indicator(lookup(name), level) - (1.0 - is_equality)
                )
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return self.compile_function(_OPERATORS[type(op)], [operand])
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in _OPERATORS
            ):
                return self.compile_function(_OPERATORS[type(op)], [left, right])
            case ast.Call():
                return self.compile_call(node)
        raise self.make_error(node)

    def make_error(self, node: ast.expr) -> OptionError:
        return OptionError(
            f"A formula cannot hold {unescape_names(ast.unparse(node))!r}. It takes columns, "
            f"numbers, arithmetic, comparisons and {', '.join([*_FUNCTIONS, *_TRANSFORMS])}."
        )

    def parse_name(self, node: ast.expr) -> str:
        """A name, which may contain dots as in R."""
        if isinstance(node, ast.Attribute):
            return f"{self.parse_name(node.value)}.{node.attr}"
        if isinstance(node, ast.Name):
            return unescape_names(node.id, "")
        raise self.make_error(node)

    def register_column(self, node: ast.expr) -> str:
        self.columns.append(self.parse_name(node))
        return self.columns[-1]

    def compile_function(self, function: Any, arguments: list[ast.expr]) -> Evaluator:
        evaluators = [self.compile_node(argument) for argument in arguments]
        return lambda lookup, state: (
            1.0 * function(*(_require_vector(f(lookup, state)) for f in evaluators))
        )

    def compile_call(self, node: ast.Call) -> Evaluator:
        name = self.parse_name(node.func).removeprefix("np.")
        if name in _FUNCTIONS:
            if node.keywords or len(node.args) != _FUNCTIONS[name].nin:
                raise OptionError(f"{name} takes {_FUNCTIONS[name].nin} argument in {self.text!r}.")
            return self.compile_function(_FUNCTIONS[name], node.args)
        if name not in _TRANSFORMS:
            supported = [*_FUNCTIONS, *_TRANSFORMS]
            if name in ("C", "factor", "relevel"):
                raise OptionError(
                    f"Cannot read {self.text!r}. A factor is C(column), or with a reference "
                    "level, C(column, Treatment('level')). There are no other contrasts."
                )
            if name == "strata":
                raise OptionError(
                    f"Leave {self.text!r} out of the formula, and name its column in the option "
                    "`strata` of the likelihood 'cox'."
                )
            raise OptionError(f"A formula cannot call {name!r}. {suggest_name(name, supported)}")
        allowed = _TRANSFORMS[name]
        option_nodes: dict[Any, ast.expr] = dict(zip(allowed, node.args[1:], strict=False))
        option_nodes |= {keyword.arg: keyword.value for keyword in node.keywords}
        if not 1 <= len(node.args) <= 1 + len(allowed) or not set(option_nodes) <= set(allowed):
            raise OptionError(f"Write {name}({', '.join(['x', *allowed])}), not {self.text!r}.")
        options = {
            option: self.parse_option(option, value) for option, value in option_nodes.items()
        }
        argument, key = self.compile_node(node.args[0]), unescape_names(ast.unparse(node))
        self.is_stateful = True
        return lambda lookup, state: _apply_transform(
            name, _require_vector(argument(lookup, state)), options, state, key
        )

    def parse_option(self, name: str, node: ast.expr) -> Any:
        value = ast.literal_eval(node)
        if name == "knots":
            value = [float(knot) for knot in value]
        size = len(value) if name == "knots" else 1 if name == "raw" else value
        if not (isinstance(size, int) and 1 <= size <= _MAX_BASIS_COLUMNS):
            raise OptionError(f"{name} in {self.text!r} must be from 1 to {_MAX_BASIS_COLUMNS}.")
        return value


def _get_numeric_values(column: Column) -> Floats:
    if (codes := column.get_file_codes()) is not None:
        return codes
    if column.is_factor:
        raise DataError(f"The formula computes with {column.name!r}, which holds categories.")
    return column.values


def _compute_indicator(column: Column, level: str) -> Any:
    return column.build_indicators(np.array([column.get_level_code(to_label(level))]))[:, 0]


def _require_vector(values: Any) -> Any:
    if np.ndim(values) > 1:
        raise ValueError("a basis of several columns cannot be transformed again.")
    return values


def _apply_transform(
    name: str, values: Floats, options: Mapping[str, Any], state: dict[str, Any], key: str
) -> Floats:
    from formulaic.transforms import TRANSFORMS

    if not np.isfinite(values).all():
        return values  # The caller reports the non-finite row.
    fitted_state = _deserialize_state(state.get(key, {}))
    if not fitted_state and name in _OPTION_RESOLVERS:
        options = _OPTION_RESOLVERS[name](values, options)
    # Despite its underscore, _state is part of formulaic's documented stateful-transform protocol.
    result = TRANSFORMS[name](
        values, **options, **_FIXED_OPTIONS.get(name, {}), _state=fitted_state
    )
    state.setdefault(key, to_jsonable(fitted_state))
    result = getattr(result, "__wrapped__", result)
    return np.column_stack(list(result.values())) if isinstance(result, dict) else result


def _resolve_polynomial_options(values: Floats, options: Mapping[str, Any]) -> Mapping[str, Any]:
    degree, value_range = options.get("degree", 1), np.ptp(values) or 1.0
    count = len(np.unique(np.round((values - values.min()) / value_range, 9)))
    if count <= degree and not options.get("raw"):
        raise ValueError(
            f"a polynomial of degree {degree} needs {degree + 1} distinct values, and there are "
            f"{count}. Lower the degree, or use the column as a factor."
        )
    return options


def _resolve_spline_options(values: Floats, options: Mapping[str, Any]) -> Mapping[str, Any]:
    """Avoid knots that coincide with each other or a boundary, which cause a discontinuity."""
    low, high = values.min(), values.max()
    if any(not low < knot < high for knot in options.get("knots", ())):
        raise ValueError(f"the knots must lie between {low:g} and {high:g}, the ends of the data.")
    degree = options.get("degree", 3)
    if "knots" in options or options.get("df", 0) <= degree or low == high:
        return options
    probabilities = np.linspace(0, 1, options["df"] - degree + 2)
    if np.diff(np.quantile(values, probabilities)).all():
        return options
    return {"degree": degree, "knots": np.quantile(np.unique(values), probabilities)[1:-1].tolist()}


_OPTION_RESOLVERS = {"poly": _resolve_polynomial_options, "bs": _resolve_spline_options}


def _deserialize_state(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            int(key) if key.isdigit() else key: _deserialize_state(item)
            for key, item in value.items()
        }
    return np.array(value, float) if isinstance(value, list) else value
