"""Made-up profiles, larger than the machine could record in the time."""

import gzip
import random

from support.wire import encode, varint

N_FUNCTIONS = 20000
N_CALLEES = 4


def packed(field, data):
    return varint(field << 3 | 2) + varint(len(data)) + data


def write_profile(path, n_stacks, n_samples):
    """Walks of 10 to 50 calls through a random call graph. Each sample is a record of its own, with a thread."""
    chance, stacks = random.Random(n_stacks), {}
    callees = [[chance.randint(1, N_FUNCTIONS) for _ in range(N_CALLEES)] for _ in range(N_FUNCTIONS + 1)]
    while len(stacks) < n_stacks:
        stack = [1]
        for _ in range(chance.randint(10, 50)):
            stack.append(callees[stack[-1]][min(int(chance.expovariate(2)), N_CALLEES - 1)])
        stacks[packed(1, b"".join(map(varint, reversed(stack))))] = None
    texts = ["", "samples", "count", "cpu", "nanoseconds", "tid", "/usr/bin/program"]
    parts = [encode({1: {1: 1, 2: 2}}), encode({1: {1: 3, 2: 4}}), encode({3: {1: 1, 5: 6, 7: 1}})]
    stacks, values = list(stacks), packed(2, varint(1) + varint(20_000_000))
    parts += [
        packed(2, stacks[i % n_stacks] + values + encode({3: {1: 5, 3: 1 + i // n_stacks}})) for i in range(n_samples)
    ]
    for number in range(1, N_FUNCTIONS + 1):
        parts.append(encode({4: {1: number, 2: 1, 3: 16 * number, 4: {1: number}}, 5: {1: number, 2: len(texts)}}))
        texts.append(f"org.example.part{number % 97}.Class{number // 10}.method{number}")
    path.write_bytes(gzip.compress(b"".join(parts + [encode({6: text}) for text in texts]), 1))
    return path
