"""Copies of kernels and formulas for one compiler and one precision."""

from __future__ import annotations

import dis
import math
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from motes.backend import elementary, tables, vocabulary
from motes.backend.marks import FORMULAS, HELPERS, ROUTINES

Function = Callable[..., Any]


def _where(test: Any, yes: Any, no: Any) -> Any:
    return yes if test else no


class Translator:
    """Gives a function's float literals the working type, and its callees their compiled forms.

    `decorate` makes a function callable from compiled code, and `apart` does so for routines. `words` is
    the target's vocabulary.
    """

    def __init__(
        self,
        real: np.dtype[Any],
        decorate: Callable[[Function], Any],
        words: Mapping[Function, Any],
        apart: Callable[[Function], Any] | None = None,
    ) -> None:
        self._real, self._decorate, self._apart = real.type, decorate, apart or decorate
        self._compiled: dict[Function, Any] = {
            vocabulary.real: real.type,
            vocabulary.where: decorate(_where),
            elementary.exp: math.exp,
            elementary.sin: math.sin,
            elementary.cos: math.cos,
            **words,
        }
        usual = tables.FOR_SCALARS | {vocabulary.two_over_sqrt: vocabulary.exact_two_over_sqrt}
        self._compiled |= {word: self(form) for word, form in usual.items() if word not in words}

    def __call__(self, function: Function) -> Any:
        if function not in self._compiled:
            decorate = self._apart if function in ROUTINES else self._decorate
            self._compiled[function] = decorate(self._copy(function))
        return self._compiled[function]

    def _copy(self, function: Function) -> Function:
        code, scope = function.__code__, function.__globals__
        if code.co_freevars:
            raise TypeError(f"{function.__name__} is a closure, which the compiler cache cannot tell apart")
        used = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
        names = {name: self._convert(scope[name]) for name in (*used, "__name__") if name in scope}
        return FunctionType(code.replace(co_consts=self._convert(code.co_consts)), names, function.__name__)

    def _convert(self, value: Any) -> Any:
        if type(value) is float:
            return self._real(value)
        if type(value) is tuple:
            return tuple(self._convert(member) for member in value)
        if isinstance(value, FunctionType):
            if value not in self._compiled and value not in FORMULAS | HELPERS:
                raise TypeError(f"compiled code calls {value.__name__}, which is no formula or helper")
            return self(value)
        return value
