"""For each line of input, spins 30 calls deep for that many seconds, and prints the microseconds that were taken from it.

Those are the gaps in its own clock. One of over 2 ms is another process's turn on the CPU, and is left out.
"""
import sys
from time import perf_counter_ns


def spin(seconds):
    taken = 0
    before = perf_counter_ns()
    until = before + int(seconds * 1e9)
    while before < until:
        now = perf_counter_ns()
        if 2000 < now - before < 2000000:
            taken += now - before
        before = now
    return taken // 1000


# Each call is of another function, as in a real program.
for depth in range(28):
    exec(f"def call_{depth}(seconds): return {f'call_{depth - 1}' if depth else 'spin'}(seconds)")
for line in sys.stdin:
    print(globals()["call_27"](float(line)), flush=True)
