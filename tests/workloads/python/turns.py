"""Works and rests in turns, for ever."""
import time


def work():
    until = time.time() + 0.03
    while time.time() < until:
        sum(range(999))


def rest():
    time.sleep(0.1)


print("ready", flush=True)
while True:
    work()
    rest()
