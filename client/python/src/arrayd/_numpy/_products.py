"""NumPy's matrix products, which are refused with directions to PyTorch."""

import numpy as np

from .._arrays._elementwise import FUNCTIONS, refuse_product

for _function in (
    *(np.dot, np.vdot, np.inner, np.tensordot, np.einsum),
    *(np.linalg.matmul, np.linalg.vecdot, np.linalg.tensordot),
    *(np.linalg.multi_dot, np.linalg.matrix_power),
):
    FUNCTIONS[_function] = refuse_product
