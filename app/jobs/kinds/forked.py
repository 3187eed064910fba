"""Share a job's work among forked processes, for work that the GIL would keep to one core."""

import multiprocessing
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection


def forked_map[Piece, Result](
    work: Callable[[Piece], Result], pieces: Sequence[Piece], processes: int
) -> Iterator[Result]:
    """The results in order. The processes share this one's memory as it is now.

    They have none of its threads, so `work` must use neither Polars nor the database.
    """
    if (count := min(processes, len(pieces))) < 2:
        yield from map(work, pieces)
        return
    context, readers = multiprocessing.get_context("fork"), list[Connection]()

    def send(assigned: Sequence[Piece], writer: Connection) -> None:
        # So that a write fails, and ends this process, once the job is gone.
        for reader in readers:
            reader.close()
        with suppress(BrokenPipeError):
            for piece in assigned:
                try:
                    writer.send((work(piece), None))
                except Exception as error:
                    writer.send((None, error))

    with ExitStack() as stack:
        for number in range(count):
            reader, writer = context.Pipe(duplex=False)
            readers.append(stack.enter_context(reader))
            process = context.Process(target=send, args=(pieces[number::count], writer))
            with writer, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
        for number in range(len(pieces)):
            result, error = readers[number % count].recv()
            if error is not None:
                raise error
            yield result
