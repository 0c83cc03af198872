"""Compiles a condition such as `close > sma(n) * 1.04` to a formula.

Python's parser only supplies the tree. Each node is looked up in the tables below, and nothing is
ever evaluated as code.
"""

import ast
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import reduce
from itertools import pairwise
from keyword import iskeyword
from math import nan
import operator
import re
from typing import Any, NamedTuple

from ..model.candles import Formula
from . import indicators
from .candles import DEPTH
from .formulas import CLOSE, Operator, combine, earlier, field, finite, indicator

MAX_LENGTH = 500
MAX_NESTING = 20
MAX_NUMBER = 10**15


def _divided(left: float, right: float) -> float:
    # No comparison with NaN is true.
    return left / right if right else nan


def _change(source: Formula, span: int) -> Formula:
    return combine(operator.sub, combine(_divided, source, earlier(source, span)), 1.0)


def _of_source(function: Callable[..., Any]) -> Callable[[Formula, int], Formula]:
    return lambda source, span: Formula(function, (span, source))


class _Function(NamedTuple):
    """`source` is what it reads unless told, and `extra` the candles it needs beyond its span."""

    build: Callable[[Formula, int], Formula]
    source: str | None
    extra: int


_FIELDS = {name: field(f"{name}s") for name in ("open", "high", "low", "close", "volume")}
_FUNCTIONS = {
    "sma": _Function(_of_source(indicators.sma), "close", 0),
    "ema": _Function(_of_source(indicators.ema), "close", 0),
    "rsi": _Function(_of_source(indicators.rsi), "close", 1),
    "atr": _Function(lambda _, span: indicator(indicators.atr, span), None, 1),
    "highest": _Function(_of_source(indicators.highest), "high", 1),
    "lowest": _Function(_of_source(indicators.lowest), "low", 1),
    "change": _Function(_change, "close", 1),
}
# What is true at the last candle, and what was at the one before.
_CROSSES = {
    "crosses_above": (operator.gt, operator.le),
    "crosses_below": (operator.lt, operator.ge),
}
_ARITHMETIC: Mapping[type, Operator] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _divided,
}
_COMPARISONS: Mapping[type, Operator] = {
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_LOGIC: Mapping[type, Operator] = {ast.And: operator.and_, ast.Or: operator.or_}
_WORD = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
# Any other character, and a number that runs into a word, of which Python would only warn.
_STRAY = re.compile(r"[^\w .,()\[\]+\-*/<>=!]|\b\d[\d._]*+(?!e[-+]?\d+\b)[A-Za-z]", re.ASCII)


class ExpressionError(ValueError):
    """A fault, with its column and the text from there on."""

    def __init__(self, text: str, position: int, problem: str) -> None:
        rest = text[position:].strip()
        place = f"{rest[:30]!r}" if rest else "the end"
        super().__init__(f"column {position + 1}, at {place}: {problem}")


class Condition(NamedTuple):
    """A compiled condition, which has a value once there are so many `candles`.

    With `settled` candles, it no longer matters where they begin. `text` has the parameters
    filled in, and `terms` are the prices and indicators in it.
    """

    formula: Formula
    candles: int
    settled: int
    text: str
    terms: Mapping[str, Formula]


class _Value(NamedTuple):
    column: Formula | float
    candles: int = 0
    settled: int = 0
    is_condition: bool = False


def is_free_name(name: str) -> bool:
    """Say whether a parameter may have this name."""
    taken = name in _FIELDS or name in _FUNCTIONS or name in _CROSSES or iskeyword(name)
    return bool(re.fullmatch(r"[A-Za-z]\w{0,29}", name, re.ASCII)) and not taken


def compile_condition(text: str, params: Mapping[str, float]) -> Condition:
    """Raise ExpressionError if the text is no condition, or needs more candles than are kept."""
    return _Compiler(text, params).compile()


class _Compiler:
    def __init__(self, text: str, params: Mapping[str, float]) -> None:
        self._text = re.sub(r"\s", " ", text).strip()
        self._params = params
        self._terms: dict[str, Formula] = {}

    def compile(self) -> Condition:
        text = self._text
        if len(text) > MAX_LENGTH:
            raise ExpressionError(text, MAX_LENGTH, f"it is longer than {MAX_LENGTH} characters")
        if stray := _STRAY.search(text):
            raise ExpressionError(text, stray.start(), "expected a number, a name or an operator")
        try:
            root = ast.parse(text, mode="eval").body
        except SyntaxError as error:
            position = min(error.offset - 1, len(text)) if error.offset else len(text)
            problem = error.msg if "(" in error.msg or ")" in error.msg else "this cannot be read"
            raise ExpressionError(text, position, problem) from None
        except MemoryError, RecursionError:
            raise ExpressionError(text, 0, "it is nested too deeply") from None
        column, candles, settled, _ = self._condition(root, 0)
        if not isinstance(column, Formula):
            raise self._error(root, "it reads no price, so it would never change")
        return Condition(column, candles, settled, self._filled_in(text), self._terms)

    def _filled_in(self, text: str) -> str:
        params = self._params
        return _WORD.sub(lambda w: f"{params[w[0]]:.15g}" if w[0] in params else w[0], text)

    def _error(self, node: ast.expr, problem: str) -> ExpressionError:
        return ExpressionError(self._text, node.col_offset, problem)

    def _condition(self, node: ast.expr, depth: int) -> _Value:
        if not (value := self._value(node, depth)).is_condition:
            raise self._error(node, "expected a comparison, such as close > sma(20)")
        return value

    def _number(self, node: ast.expr, depth: int) -> _Value:
        if (value := self._value(node, depth)).is_condition:
            raise self._error(node, "expected a number, not a comparison")
        return value

    def _value(self, node: ast.expr, depth: int) -> _Value:
        if depth > MAX_NESTING:
            raise self._error(node, "it is nested too deeply")
        terms, value = len(self._terms), self._translate(node, depth + 1)
        if value.candles > DEPTH:
            raise self._error(node, f"this needs {value.candles} candles, and {DEPTH} are kept")
        is_term = isinstance(node, ast.Name | ast.Call | ast.Subscript) and not value.is_condition
        if is_term and isinstance(value.column, Formula):
            # It stands for the terms inside it.
            self._terms = dict(list(self._terms.items())[:terms])
            words = self._filled_in(self._text[node.col_offset : node.end_col_offset])
            self._terms[words] = value.column
        return value

    def _translate(self, node: ast.expr, depth: int) -> _Value:
        match node:
            case ast.Constant(int() | float() as number) if not isinstance(number, bool):
                if number > MAX_NUMBER:
                    raise self._error(node, "this number is too large")
                value = _Value(float(number))
            case ast.Name(name):
                value = self._named(node, name)
            case ast.UnaryOp(ast.USub(), operand):
                value = _joined(operator.sub, _Value(0.0), self._number(operand, depth))
            case ast.UnaryOp(ast.Not(), operand):
                value = _test(operator.eq, self._condition(operand, depth), _Value(0.0))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                one, other = self._number(left, depth), self._number(right, depth)
                if isinstance(op, ast.Div) and other.column == 0:
                    raise self._error(right, "this divides by zero")
                value = _joined(_ARITHMETIC[type(op)], one, other)
            case ast.BoolOp(op, parts):
                value = _all(_LOGIC[type(op)], [self._condition(part, depth) for part in parts])
            case ast.Compare(left, ops, rest) if all(type(op) in _COMPARISONS for op in ops):
                sides = pairwise(self._number(side, depth) for side in (left, *rest))
                tests = zip(ops, sides, strict=True)
                value = _all(operator.and_, [_test(_COMPARISONS[type(o)], *s) for o, s in tests])
            case ast.Subscript(inner, ago):
                value = _earlier(self._value(inner, depth), self._count(ago, depth, least=0))
            case ast.Call(ast.Name(name), arguments, []):
                value = self._call(node, name, arguments, depth)
            case _:
                raise self._error(node, "a rule cannot say this")
        return value

    def _named(self, node: ast.expr, name: str) -> _Value:
        if name in _FIELDS:
            return _Value(_FIELDS[name], 1, 1)
        if name in self._params:
            return _Value(float(self._params[name]))
        if name in _FUNCTIONS or name in _CROSSES:
            raise self._error(node, f"expected {_usage(name)}")
        raise self._unknown(node, name, "a price or one of params", [*_FIELDS, *self._params])

    def _unknown(self, node: ast.expr, name: str, what: str, known: list[str]) -> ExpressionError:
        choices = get_close_matches(name.lower(), known, 1) or known
        return self._error(node, f"{name[:30]} is not {what}: try {', '.join(choices)}")

    def _call(self, node: ast.expr, name: str, arguments: list[ast.expr], depth: int) -> _Value:
        if name in _CROSSES and len(arguments) == 2:
            one, other = (self._number(side, depth) for side in arguments)
            now, before = _CROSSES[name]
            was = _earlier(_test(before, one, other), 1)
            return _test(operator.and_, _test(now, one, other), was)
        if name not in _FUNCTIONS and name not in _CROSSES:
            raise self._unknown(node, name, "a function", [*_FUNCTIONS, *_CROSSES])
        function = _FUNCTIONS.get(name)
        if not function or len(arguments) not in ((1, 2) if function.source else (1,)):
            raise self._error(node, f"expected {_usage(name)}")
        source, candles, settled = _FIELDS.get(function.source or "", CLOSE), 1, 1
        if len(arguments) == 2:
            column, candles, settled, _ = self._number(arguments[0], depth)
            if not isinstance(column, Formula):
                raise self._error(node, f"expected {_usage(name)}")
            source = column if column in _FIELDS.values() else finite(column)
        span = self._count(arguments[-1], depth, least=1)
        formula, further = function.build(source, span), span - 1 + function.extra
        settled += further + indicators.settling(formula.function, span)
        return _Value(formula, candles + further, settled)

    def _count(self, node: ast.expr, depth: int, least: int) -> int:
        count = self._number(node, depth).column
        if isinstance(count, Formula) or not least <= count <= DEPTH or count % 1:
            found = "" if isinstance(count, Formula) else f", not {count:g}"
            raise self._error(node, f"expected {least} to {DEPTH} whole candles back{found}")
        return int(count)


def _usage(name: str) -> str:
    if name in _CROSSES:
        return f"{name}(close, sma(20))"
    return f"{name}(20) or {name}(volume, 20)" if _FUNCTIONS[name].source else f"{name}(14)"


def _joined(function: Operator, left: _Value, right: _Value) -> _Value:
    one, other = left.column, right.column
    if isinstance(one, Formula) or isinstance(other, Formula):
        candles, settled = max(left.candles, right.candles), max(left.settled, right.settled)
        return _Value(combine(function, one, other), candles, settled)
    return _Value(function(one, other))


def _test(function: Operator, left: _Value, right: _Value) -> _Value:
    return _joined(function, left, right)._replace(is_condition=True)


def _all(function: Operator, parts: list[_Value]) -> _Value:
    return reduce(lambda left, right: _test(function, left, right), parts)


def _earlier(value: _Value, candles: int) -> _Value:
    if not isinstance(value.column, Formula):
        return value
    column = earlier(value.column, candles)
    return _Value(column, value.candles + candles, value.settled + candles, value.is_condition)
