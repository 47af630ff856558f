"""A pool in which quick jobs wait for the GIL behind one that computes."""
import concurrent.futures
import time


def crunch():
    while True:
        pass


def answer():
    while True:
        time.sleep(0.001)


pool = concurrent.futures.ThreadPoolExecutor()
for job in (crunch, answer, answer):
    pool.submit(job)
print("ready", flush=True)
