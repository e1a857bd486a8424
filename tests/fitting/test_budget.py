import math

import pytest

from streamfaces.fitting.budget import Budget


@pytest.mark.parametrize("rows", [17_000, 40_000, 100_000, 250_001])
def test_partitions_keep_two_threads_busy_to_the_end(rows):
    budget = Budget(8192, 2, 0)
    size = budget.partition_of(rows)
    count = math.ceil(rows / size)
    assert size <= budget.partition and count % 2 == 0
    assert rows - (count - 1) * size > 0.8 * size


def test_a_partition_has_no_short_block():
    assert Budget(1000, 2, 0).block_of(3003) == 751
