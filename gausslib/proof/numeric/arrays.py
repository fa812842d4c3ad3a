"""Array operations with the domain and shape checks of the language.

Every value is an array of shape (batch..., rows, columns). A 1×1 is a scalar, and nothing else
broadcasts. Each enclosing integral, expectation or derivative adds one batch axis on the left.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..language.errors import (
    MAX_SIZE,
    DomainError,
    IndefiniteMatrixError,
    MarginalDomainError,
    PrecisionError,
    ResourceLimitError,
    ShapeMismatchError,
    SingularityError,
    UnsupportedOperationError,
    ZeroDivisorError,
)
from ..language.tree import Relation
from .screening import mark_or_reject
from .thresholds import (
    CANCELLED_EIGENVALUE_ATOL,
    DOMAIN_RTOL,
    EIGENVALUE_RTOL,
    INTEGER_EXPONENT_ATOL,
    MAX_CONDITION_NUMBER,
    SEMIDEFINITE_ATOL,
    SYMMETRY_RTOL,
    TIE_RTOL,
)

Array = NDArray[Any]

_MAX_EXACT_FACTOR = 1e6
_MAX_CANCELLING_LOG = 2e4
_MAX_RESOLVED_EXPONENT = 1e13  # round-off can change the parity of a larger one


@dataclass(slots=True)
class Value:
    """An array, and its degree as a polynomial in the Gaussian variables (or inf)."""

    data: Array
    degree: float = 0


def to_scalar(number: ArrayLike) -> Array:
    """Return a 1×1 floating-point value for each entry of `number`."""
    if isinstance(number, int | float):
        return np.array(number, float, ndmin=2)
    return (np.asarray(number) * 1.0)[..., None, None]


INFINITY = to_scalar(np.inf)


def format_shape(a: Array) -> str:
    return f"{a.shape[-2]}×{a.shape[-1]}"


def is_scalar(a: Array) -> bool:
    return a.shape[-2:] == (1, 1)


def compute_max_abs(a: Array) -> float:
    return abs(a.item()) if a.size == 1 else float(np.maximum.reduce(np.abs(a), axis=None))


def is_exact_integer(a: Array) -> bool:
    """Return whether `a` is one integer, so small that sums and products of it are exact."""
    return a.size == 1 and abs(x := a.item()) <= _MAX_EXACT_FACTOR and x.real % 1 == x.imag % 1 == 0


def adjoint(a: Array) -> Array:
    return a.mT.conj()


def to_real(a: Array) -> Array:
    """Return the real part, or raise `DomainError` if the imaginary part exceeds round-off."""
    if a.dtype.kind == "c" and mark_or_reject(np.abs(a.imag) > DOMAIN_RTOL * (1 + np.abs(a.real))):
        imaginary = compute_max_abs(a.imag)
        raise DomainError(f"a number that must be real has imaginary part {imaginary:.4g}")
    return a.real


def to_integer(a: Array, limit: int = MAX_SIZE) -> int:
    """Convert a size, an index or a limit of a sum."""
    if a.size != 1 and is_scalar(a):
        raise UnsupportedOperationError(
            "a size, an index or the exponent of a matrix is random or is integrated over"
        )
    if a.size != 1:
        raise ShapeMismatchError(f"a size or an index must be one integer, not {format_shape(a)}")
    number = (to_real(a) if a.dtype.kind == "c" else a).item()
    if not abs(number) <= limit:
        raise ResourceLimitError(f"a size or an index is {number:.6g}; the limit is {limit}")
    if abs(number - round(number)) > DOMAIN_RTOL:
        raise DomainError(f"a size or an index is {number:.6g}, which is not an integer")
    return round(number)


def to_dimension(a: Array) -> int:
    if (dimension := to_integer(a)) < 1:
        raise SingularityError(f"a size is {dimension}")
    return dimension


def to_index(a: Array, length: int) -> int:
    """Convert a 1-based index to a 0-based one."""
    if not 1 <= (index := to_integer(a)) <= length:
        raise SingularityError(f"index {index} is outside 1 to {length}")
    return index - 1


def validate_nonnegative(a: Array, operation: str) -> Array:
    """Return the argument of a root or a logarithm. A complex one uses the principal branch."""
    if a.dtype.kind == "c":
        is_on_axis = np.abs(a.imag) <= TIE_RTOL * np.abs(a.real)
        return np.where(is_on_axis, a.real + 0j, a)  # round-off must not cross the branch cut
    if mark_or_reject(a < 0, is_undefined=True):
        error_type = DomainError if np.nanmin(a) < -DOMAIN_RTOL else MarginalDomainError
        raise error_type(f"it takes {operation} of {np.nanmin(a):.4g}")
    return a


def is_clearly_less(a: Array, b: Array) -> Array:
    """Return where `a` is below `b` by more than round-off, so that ties survive perturbation."""
    a, b = to_real(a), to_real(b)
    return (a < b) & (b - a >= TIE_RTOL * np.minimum(np.abs(a), np.abs(b)))


def apply_entrywise(function: Callable[[float], float], a: Array) -> Array:
    return np.vectorize(function, otypes=[float])(to_real(a))


def log_gamma(a: Array) -> Array:
    if mark_or_reject(is_outside := to_real(a) <= 0, is_undefined=True):
        raise DomainError(
            "a factorial or a Gamma or Beta function has an argument below its domain"
        )
    return apply_entrywise(math.lgamma, np.where(is_outside, 1, a))


def _exponentiate_sum(*logs: Array) -> Array:
    """Return exp(sum(logs)), unless cancellation loses digits that no perturbation would reveal."""
    if any(mark_or_reject(np.abs(log) > _MAX_CANCELLING_LOG) for log in logs):
        raise PrecisionError
    return np.exp(sum(logs))


def beta(a: Array, b: Array) -> Array:
    return _exponentiate_sum(log_gamma(a), log_gamma(b), -log_gamma(a + b))


def binomial(n: Array, k: Array) -> Array:
    return _exponentiate_sum(log_gamma(n + 1), -log_gamma(k + 1), -log_gamma(n - k + 1))


def normal_cdf(a: Array) -> Array:
    return apply_entrywise(math.erfc, -a / math.sqrt(2)) / 2


def frobenius_norm(a: Array) -> Array:
    scale = compute_max_entries(a)  # so that no square underflows
    return scale * np.linalg.matrix_norm(a / np.where(scale == 0, 1, scale), keepdims=True)


def multiply(a: Array, b: Array) -> Array:
    if not (is_scalar(a) or is_scalar(b)):
        raise ShapeMismatchError(
            f"* needs a scalar on one side, not {format_shape(a)} and {format_shape(b)}: "
            "write A @ B for the matrix product, or had(A, B) for the entrywise one"
        )
    return a * b


def matmul(a: Array, b: Array) -> Array:
    """Return `a @ b`, without NumPy's slow loop over a batch of small matrices where possible."""
    if a.ndim == b.ndim == 2:
        return a @ b
    if a.shape[-1] == 1:
        return a * b
    if b.ndim == 2:
        return (a.reshape(-1, len(b)) @ b).reshape(*a.shape[:-1], -1)
    return matmul(b.mT, a.T).mT if a.ndim == 2 else a @ b


def inverse(a: Array) -> Array:
    if is_scalar(a):
        return 1 / a
    try:
        result = np.linalg.inv(a)
    except np.linalg.LinAlgError:
        if mark_or_reject(is_singular := to_scalar(np.linalg.det(a)) == 0) or not is_singular.any():
            error_type = SingularityError if a.any() else ZeroDivisorError
            raise error_type("it inverts a singular matrix") from None
        result = np.linalg.inv(np.where(is_singular, np.eye(a.shape[-1]), a))
    # Skeel's condition number is invariant under row scaling.
    if mark_or_reject(np.abs(result) @ np.abs(a) > MAX_CONDITION_NUMBER):
        raise SingularityError("it inverts a singular matrix")
    return result


def decompose_psd(a: Array) -> tuple[Array, Array]:
    """Return the eigendecomposition of a semidefinite matrix, with round-off set to 0."""
    eigenvalues, eigenvectors = np.linalg.eigh(a)
    scale = np.maximum(eigenvalues[..., -1:], -eigenvalues[..., :1])
    tolerance = DOMAIN_RTOL * scale + SEMIDEFINITE_ATOL
    if mark_or_reject(np.abs(a - adjoint(a)) > tolerance[..., None]):
        raise SingularityError("a matrix that must be a covariance is not symmetric")
    if mark_or_reject((eigenvalues < -tolerance)[..., None], is_undefined=True):
        if (least := np.nanmin(eigenvalues)) > -CANCELLED_EIGENVALUE_ATOL:
            raise PrecisionError
        raise IndefiniteMatrixError(
            "a matrix that must be a covariance is not positive semidefinite: "
            f"it has the eigenvalue {least:.4g}"
        )
    return eigenvalues * (eigenvalues > EIGENVALUE_RTOL * scale), eigenvectors


def compute_gap(left: Array, relation: Relation, right: Array) -> Array:
    """Return the side of an inequality that should be the greater, minus the other."""
    return right - left if relation.is_less else left - right


def compute_max_entries(a: Array) -> Array:
    """Return the largest magnitude in each matrix of a batch."""
    return np.abs(a).max(axis=(-2, -1), keepdims=True)


def compute_min_eigenvalues(a: Array) -> Array:
    """Return each least eigenvalue, or minus the asymmetry if lower and above round-off."""
    if a.shape[-2] != a.shape[-1]:
        raise ShapeMismatchError(
            f"an inequality compares scalars or square matrices, not {format_shape(a)}"
        )
    if is_scalar(a) and a.dtype.kind != "c":
        return a
    eigenvalues = np.linalg.eigvalsh(a)[..., :1, None]
    asymmetries = compute_max_entries(a - adjoint(a))
    is_hermitian = asymmetries <= SYMMETRY_RTOL * compute_max_entries(a)
    return np.where(is_hermitian, eigenvalues, np.minimum(eigenvalues, -asymmetries))


def compute_min_eigenvalue(a: Array) -> float:
    return float(compute_min_eigenvalues(a).item())


def power(a: Array, exponent: Array) -> Array:
    rounded = np.rint(exponent.real)
    is_tiny = is_scalar(a) and not rounded.any() and a.dtype.kind == "f" and (a >= 0).all()
    if not is_tiny and compute_max_abs(exponent - rounded) < INTEGER_EXPONENT_ATOL:
        if compute_max_abs(rounded) > _MAX_RESOLVED_EXPONENT:
            raise PrecisionError
        if is_scalar(a):
            return a**rounded
        count = to_integer(rounded)
        if not count and exponent.any():  # a tiny power of a singular matrix is not I
            raise PrecisionError
        return np.linalg.matrix_power(inverse(a) if count < 0 else a, abs(count))
    if is_scalar(a):
        return validate_nonnegative(a, "a fractional power") ** exponent
    eigenvalues, eigenvectors = decompose_psd(a)
    return (eigenvectors * eigenvalues[..., None, :] ** exponent) @ adjoint(eigenvectors)


def pseudo_determinant(a: Array) -> Array:
    eigenvalues = decompose_psd(a)[0]
    return to_scalar(np.where(eigenvalues > 0, eigenvalues, 1).prod(axis=-1))


def log_normal_density(x: Array, mean: Array, cov: Array) -> Array:
    cov, residual = to_real(cov), to_real(x - mean)
    precision = inverse(cov)
    if is_scalar(cov) and not cov.any():
        raise ZeroDivisorError("it divides by zero")
    log_det = to_scalar(np.log(2 * np.pi * decompose_psd(cov)[0]).sum(axis=-1))
    return -(log_det + matmul(residual.mT, matmul(precision, residual))) / 2


def kron(a: Array, b: Array) -> Array:
    rows, columns = a.shape[-2] * b.shape[-2], a.shape[-1] * b.shape[-1]
    if max(rows, columns) > MAX_SIZE:
        raise ResourceLimitError(
            f"a Kronecker product is {rows}×{columns}; the limit is {MAX_SIZE} a side"
        )
    blocks = a[..., :, None, :, None] * b[..., None, :, None, :]
    return blocks.reshape(*blocks.shape[:-4], rows, columns)


def commutation_matrix(rows: Array, columns: Array) -> Array:
    indices = np.arange(to_dimension(rows * columns))
    permutation = indices.reshape(to_dimension(columns), to_dimension(rows)).T.ravel()
    return np.eye(len(permutation))[permutation]


def get_entry(a: Array, *indices: Array) -> Array:
    if len(indices) == 1:
        if min(a.shape[-2:]) > 1:
            raise ShapeMismatchError(
                f"a {format_shape(a)} matrix needs two indices; col(A, k) is a column"
            )
        flat = a.reshape(*a.shape[:-2], -1)
        return to_scalar(flat[..., to_index(indices[0], flat.shape[-1])])
    return to_scalar(a[..., to_index(indices[0], a.shape[-2]), to_index(indices[1], a.shape[-1])])


def circulant(column: Array) -> Array:
    indices = np.arange(column.shape[-2])
    return column[..., indices[:, None] - indices, 0]


def concatenate_blocks(blocks: list[Array], axis: int) -> Array:
    """Concatenate vertically (axis -2) or horizontally (axis -1), broadcasting the batch axes."""
    if len(blocks) == 1:
        return blocks[0]
    if len({block.shape[-3 - axis] for block in blocks}) > 1:
        shapes = " and ".join(map(format_shape, blocks))
        raise ShapeMismatchError(f"blocks of {shapes} are not aligned")
    if len(batches := {block.shape[:-2] for block in blocks}) > 1:
        ones = np.ones((*np.broadcast_shapes(*batches), 1, 1))
        blocks = [block * ones for block in blocks]
    return np.concatenate(blocks, axis)
