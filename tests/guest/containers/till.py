"""till.py SECONDS [PAUSE]: uses that much CPU time, and prints it. It needs only built-in modules."""
import sys
import time


def ring_up(count):
    return sum(item * item % 7 for item in range(count))


def serve_customers(seconds):
    began = time.process_time()
    while time.process_time() - began < seconds:
        ring_up(5000)
        time.sleep(float(sys.argv[2]) if len(sys.argv) > 2 else 0)
    print("cpu", int((time.process_time() - began) * 1e6))


serve_customers(float(sys.argv[1]))
