"""Makes a request to stop, from a scheduler or a closing terminal, act as Ctrl-C does."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.signal = signal.Signals(number)


@contextmanager
def stopping_like_ctrl_c() -> Iterator[None]:
    """A signal that is ignored, as under nohup, or that has a handler already, is left alone."""

    def stop(number: int, frame: object) -> None:
        for each in taken:  # `timeout` sends its signal twice, and the save must get to its end
            signal.signal(each, lambda *_: None)
        raise Stopped(number)

    wanted = signal.SIGTERM, signal.SIGHUP
    in_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in wanted if in_main and signal.getsignal(each) == signal.SIG_DFL]
    try:
        for each in taken:
            signal.signal(each, stop)
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)
