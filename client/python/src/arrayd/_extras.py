"""Optional dependencies."""

import importlib
from typing import Any


def need(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}, which is not installed; run: pip install 'arrayd[{extra}]'",
            name=error.name,
        ) from None
