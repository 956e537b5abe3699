"""Symmetric matrices in LAPACK's rectangular full packed format, which halves their memory.

SciPy's own wrappers hold the GIL, which would leave the folds one core between them.
"""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import cython_lapack

from kinetrust.runtime.arrays import Floats, Ints

_PREFIXES = {np.dtype(np.float32): "s", np.dtype(np.float64): "d"}


@dataclass(frozen=True, eq=False)
class Symmetric:
    """One triangle of a matrix with `size` rows."""

    size: int
    packed: Floats

    @classmethod
    def of(cls, matrix: Floats) -> Self:
        """Read the triangle above the diagonal."""
        size, matrix = len(matrix), np.ascontiguousarray(matrix)
        packed = np.empty(size * (size + 1) // 2, matrix.dtype)
        _call("trttf", size, matrix, size, packed)
        return cls(size, packed)

    @classmethod
    def total(cls, matrices: Sequence[Self], rows: Sequence[Floats], dtype: DTypeLike) -> Self:
        """Add up some matrices, and the outer product of each of some `rows` with itself."""
        size = rows[0].shape[1]
        packed = np.zeros(size * (size + 1) // 2, dtype)
        for matrix in matrices:
            packed += matrix.packed
        for some in rows:
            block = np.ascontiguousarray(some, dtype)
            _add_products(packed, size, block, b"N")
        return cls(size, packed)

    @classmethod
    def gram(cls, rows: Floats) -> Self:
        """The inner products of all pairs of rows."""
        size = len(rows)
        packed = np.zeros(size * (size + 1) // 2, rows.dtype)
        _add_products(packed, size, np.ascontiguousarray(rows), b"T")
        return cls(size, packed)

    def diagonal(self) -> Floats:
        return self.packed[self._diagonal]

    @cached_property
    def full(self) -> Floats:
        upper = self._upper()
        matrix = upper + upper.T
        np.fill_diagonal(matrix, upper.diagonal())
        return matrix

    def corner(self, size: int) -> Self:
        """The first rows and columns, or the matrix itself if those are all."""
        return self if size == self.size else self.of(self._upper()[:size, :size])

    def inverse(self, ridge: Floats | float) -> Floats:
        """Invert the matrix plus a diagonal, which overwrites it."""
        factor = self._factor(ridge)
        _call("pftri", self.size, factor)
        return Symmetric(self.size, factor).full

    def divider(self, ridge: Floats | float) -> Callable[[Floats], Floats]:
        """Overwrite the matrix, plus a diagonal, with its Cholesky factor. Solve for rows."""
        size, factor = self.size, self._factor(ridge)

        def divide(targets: Floats) -> Floats:
            solution = np.array(targets, factor.dtype, order="C")
            if np.size(solution, -1) != size:
                raise ValueError(f"Expected rows of {size} values; got {solution.shape}.")
            _call("pftrs", size, solution.size // size, factor, solution, size)
            return solution.astype(float, copy=False)

        return divide

    def _factor(self, ridge: Floats | float) -> Floats:
        factor = np.require(self.packed, requirements=["C", "A", "W"])
        factor[self._diagonal] += ridge
        if _call("pftrf", self.size, factor):
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        return factor

    def _upper(self) -> Floats:
        upper = np.zeros((self.size, self.size), self.packed.dtype)
        _call("tfttr", self.size, self.packed, upper, self.size)
        return upper

    @property
    def _diagonal(self) -> Ints:
        """The two halves of the diagonal run side by side through the packed rectangle."""
        is_even, half = 1 - self.size % 2, self.size // 2
        steps = np.arange(self.size - half) * (self.size + is_even + 1)
        return np.concatenate([steps + is_even, steps[:half] + (0 if is_even else self.size)])


def _add_products(packed: Floats, size: int, block: Floats, transposed: bytes) -> None:
    """Fortran sees the block transposed, so ``N`` gives the products of its columns."""
    if block.shape[transposed == b"N"] != size:
        raise ValueError(f"Expected {size} values on one side; got {block.shape}.")
    one = np.ones(1, packed.dtype)
    _call("sfrk", transposed, size, block.size // size, one, block, block.shape[1], one, packed)


def _call(name: str, *arguments: bytes | int | Floats) -> int:
    """Use Fortran's lower triangle. Give LAPACK's `info`, which only `sfrk` lacks."""
    dtype, info = next(a.dtype for a in arguments if isinstance(a, np.ndarray)), ctypes.c_int()
    pointers = [a if isinstance(a, bytes) else _pointer(a) for a in arguments]
    last = [] if name == "sfrk" else [ctypes.byref(info)]
    _routine(_PREFIXES[dtype] + name)(b"N", b"L", *pointers, *last)
    return info.value


def _pointer(value: int | Floats) -> Any:
    return value.ctypes if isinstance(value, np.ndarray) else ctypes.byref(ctypes.c_int(value))


@cache
def _routine(name: str) -> Any:
    """SciPy publishes the addresses for Cython and Numba."""
    capsule, api = cython_lapack.__pyx_capi__[name], ctypes.pythonapi
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", api)
    )
    return ctypes.CFUNCTYPE(None)(address_of(capsule, name_of(capsule)))
