"""Seeded damage, for fuzzing the readers of files and names."""

import copy

ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 7, 0.5, 2**31, 2**63, -(2**63) - 1, 10**400),
    *(1e308, float("inf"), float("nan"), "", " ", "1", "1e999", "none", "\0", "\ud800", "x" * 5000),
    *([], [0], [None], [[]], [-1, -1], [2**64], {}, {"": None}, {"preset": []}),
]


def damaged_bytes(data, rng, count):
    """Copies of `data` with a few bytes changed, dropped, repeated or cut off."""
    for _ in range(count):
        damaged = bytearray(data)
        for _ in range(rng.choice([1, 1, 2, 5])):
            start = rng.randrange(len(damaged) + 1)
            stop = start + rng.choice([1, 1, 1, 4, 30, len(data)])
            digit = str(rng.randrange(10)).encode()
            piece = damaged[start:stop]
            damaged[start:stop] = rng.choice([b"", digit, rng.randbytes(1), 2 * piece])
        yield bytes(damaged)


def damaged_tables(table, rng, count):
    """Copies of nested JSON values, each with one value dropped or replaced by an odd one."""
    for _ in range(count):
        parent = damaged = copy.deepcopy(table)
        key = rng.choice(list(parent))
        while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.7:
            parent = parent[key]
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if rng.random() < 0.1:
            del parent[key]
        else:
            parent[key] = rng.choice(ODD_VALUES)
        yield damaged
