"""Hosts as network namespaces on one bridge, with links that can be cut. It needs root on Linux.

The namespaces have no names and no way out. They go when their last process and handle do.
"""

import os
import subprocess
from contextlib import contextmanager

_OWN_NAMESPACE = "/proc/thread-self/ns/net"
#: Packets to this address are lost without a word, as in a real partition.
_NOBODY = "02:00:00:00:00:ff"


class Node:
    def __init__(self, number):
        self.address, self.mac = f"10.77.0.{number}", f"02:00:00:00:00:{number:02x}"
        with _returning():
            os.unshare(os.CLONE_NEWNET)
            self.handle = os.open(_OWN_NAMESPACE, os.O_RDONLY)
        self.ip("link set lo up")

    @contextmanager
    def entered(self):
        """Puts this thread there, with the threads, processes and sockets that it makes."""
        with _returning():
            os.setns(self.handle, os.CLONE_NEWNET)
            yield

    def ip(self, *commands):
        with self.entered():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def reach(self, other, reachable):
        mac = other.mac if reachable else _NOBODY
        self.ip(f"neigh replace {other.address} lladdr {mac} dev eth0 nud permanent")


@contextmanager
def _returning():
    with open(_OWN_NAMESPACE, "rb") as before:
        try:
            yield
        finally:
            os.setns(before, os.CLONE_NEWNET)


@contextmanager
def network(*names):
    """Yields a node for each name."""
    switch, *nodes = everything = [Node(number) for number in range(len(names) + 1)]
    try:
        switch.ip("link add switch type bridge", "link set switch up")
        for i, node in enumerate(nodes):
            peer = f"name eth0 address {node.mac} netns /proc/{os.getpid()}/fd/{node.handle}"
            switch.ip(
                f"link add port{i} type veth peer {peer}", f"link set port{i} master switch up"
            )
            node.ip(f"address add {node.address}/24 dev eth0", "link set eth0 up")
        yield dict(zip(names, nodes, strict=True))
    finally:
        for node in everything:
            os.close(node.handle)


@contextmanager
def cut(links):
    """For each (sender, receiver), drop what goes that way."""
    try:
        for sender, receiver in links:
            sender.reach(receiver, False)
        yield
    finally:
        for sender, receiver in links:
            sender.reach(receiver, True)
