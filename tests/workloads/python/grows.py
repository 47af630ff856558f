"""After a line of input, remember_order keeps 60 MiB while render_page takes more and frees it."""
import mmap
import sys

orders = []


def remember_order():
    orders.append(b"o" * (60 << 10))


def render_page():
    with mmap.mmap(-1, 128 << 10) as page:
        page.write(b"p" * 4096)
        for offset in range(0, len(page), 4096):
            page[offset] = 1


print("ready", flush=True)
sys.stdin.readline()
for _ in range(1024):
    remember_order()
    render_page()
print("grown", flush=True)
sys.stdin.readline()
