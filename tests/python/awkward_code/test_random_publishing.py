"""Arrays of random types are the same after they have been published and opened."""

import os

import numpy as np
from random_arrays import alike, on_host, random_array

COUNT = round(150 * float(os.environ.get("ARRAYD_TEST_SCALE", "1")))


def test_random_types_come_back_whole(connection):
    for seed in range(COUNT):
        value = random_array(np.random.default_rng(seed))
        rows = slice(None, None, (1, -2)[seed % 2])
        connection.publish("/x", connection.awkward(value)[rows], replace=True)
        back = connection.awkward(connection.open("/x"))
        assert alike(on_host(back), on_host(value[rows])), seed
