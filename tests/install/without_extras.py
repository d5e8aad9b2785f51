"""Run where only the two packages and what they require are installed."""

import importlib.util

import numpy as np

import arrayd

assert not any(map(importlib.util.find_spec, ["awkward", "pyarrow", "tqdm", "dask", "ml_dtypes"]))
with arrayd.serve(cache_dir="none") as connection:
    lists = connection.asarray([[3, 1, 2], [], [5, 4]])
    assert lists[lists > 1].argmin().tolist() == [1, -1, 1]
    large = np.arange(3_000_000)
    assert np.array_equal(np.asarray(connection.asarray(large) + 1), large + 1)
    try:
        lists.to_awkward()
    except ModuleNotFoundError as error:
        assert "pip install 'arrayd[awkward]'" in str(error)
    else:
        raise AssertionError("to_awkward worked without Awkward")
    assert connection.ones(3, "float16").sum().item() == 3
    try:
        connection.ones(3, "bfloat16")
    except ModuleNotFoundError as error:
        assert "pip install 'arrayd[bfloat16]'" in str(error)
    else:
        raise AssertionError("bfloat16 worked without ml_dtypes")
print("The package works without its extras.")
