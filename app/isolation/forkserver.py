"""A process with the readers imported. It forks a parser process for each socket that it is sent.

Importing takes a second and forking milliseconds, so a parser that is killed costs next to nothing.
"""

import gc
import os
import signal
import socket
import sys
from importlib import import_module

from app.errors import logger, to_service_error
from app.isolation import parser
from app.isolation.deferred_polars import import_polars
from app.logs import set_up_logging


def main(requests: socket.socket, modules: list[str]) -> None:
    # A signal to the whole process group is for the API process, which finishes its requests.
    # Ignoring SIGCHLD has the kernel reap the children.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_IGN)
    set_up_logging()
    # Arrow reports this way that a ragged line is not UTF-8, which our reader then explains.
    sys.unraisablehook = lambda report: logger.debug("Ignored %s", report.exc_type.__name__)
    gc.disable()
    start_polars = import_polars()
    for name in modules:
        import_module(name)
    gc.freeze()
    gc.enable()
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as connection:
            if os.fork():
                continue
            try:
                requests.close()
                parser.serve(connection, start_polars)
            except BaseException as error:
                to_service_error(error)
            finally:
                os._exit(0)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
    os._exit(0)
