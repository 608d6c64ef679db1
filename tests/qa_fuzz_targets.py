"""Every fuzz target on its seeds and on seeded damage to them, so that none goes stale."""

import random

import engine
import pytest

DAMAGED_COPIES = 40


def damaged(data, rng):
    start = rng.randrange(len(data))
    end = start + rng.choice([1, 1, 2, 8, len(data)])
    other = rng.choice(
        [b"", b"\0", b"\xff" * 4, b"-", b"1e999", b"null", rng.randbytes(end - start)]
    )
    return data[:start] + other + data[end:]


@pytest.mark.parametrize("name", engine.TARGETS)
def test_a_parser_reads_valid_input_and_reads_or_refuses_damaged_input(name, tmp_path):
    target = engine.load(name)
    seeds = target.seeds(tmp_path)
    assert seeds
    for seed in seeds:
        target.read(seed, tmp_path)
    rng = random.Random(name)
    for _ in range(DAMAGED_COPIES):
        engine.attempt(target, damaged(rng.choice(seeds), rng), tmp_path)
