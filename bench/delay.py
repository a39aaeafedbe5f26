"""A delay line for IP packets. It stands in for netem, which many kernels are built without."""

import fcntl
import os
import select
import struct
import threading
import time
from collections import deque

from clusters import BenchError

# From linux/if_tun.h.
TUNSETIFF = 0x400454CA
IFF_TUN_WITHOUT_PACKET_INFO = 0x1001
MOST_PACKET_BYTES = 65_535


def hold_back(device: int, seconds: float) -> None:
    """Give each packet back to the kernel, in order, that long after it came."""
    held: deque[tuple[float, bytes]] = deque()
    while True:
        wait = max(held[0][0] - time.monotonic(), 0) if held else None
        if select.select([device], [], [], wait)[0]:
            held.append((time.monotonic() + seconds, os.read(device, MOST_PACKET_BYTES)))
        while held and held[0][0] <= time.monotonic():
            os.write(device, held.popleft()[1])


def start(name: str, seconds: float) -> None:
    """Make a network device that delays whatever is routed into it, until this process ends."""
    try:
        device = os.open("/dev/net/tun", os.O_RDWR)
        request = struct.pack("16sH22x", name.encode(), IFF_TUN_WITHOUT_PACKET_INFO)
        fcntl.ioctl(device, TUNSETIFF, request)
    except OSError as error:
        raise BenchError(f"delaying packets needs the use of /dev/net/tun: {error}") from error
    threading.Thread(target=hold_back, args=(device, seconds), daemon=True).start()
