"""The server's child processes."""

import multiprocessing
import os
import threading


def end_with_parent() -> None:
    """Even if the parent is killed, and so cannot end this process itself."""
    if parent := multiprocessing.parent_process():

        def wait() -> None:
            parent.join()
            os._exit(0)

        threading.Thread(target=wait, daemon=True).start()
