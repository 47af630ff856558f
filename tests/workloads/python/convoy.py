"""A thread that wakes often, and each time waits for the GIL behind one that computes. Then a spell of collections."""
import gc
import threading
import time

done = False


def crunch():
    while not done:
        for _ in range(1000):
            pass


def report():
    crunch()


def serve():
    for _ in range(100):
        time.sleep(0.0005)


def tidy():
    heap = [[number] for number in range(200000)]
    began = time.thread_time()
    while time.thread_time() - began < 0.2:
        gc.collect()
    return heap


thread = threading.Thread(target=report)
thread.start()
serve()
done = True
thread.join()
tidy()
