"""A progress bar that appears only once a run has proved to be long."""

import sys
import threading
import time
from typing import Any, Self

_PATIENCE = 1.5  # seconds


class Progress:
    """`show`: True or False, or None for a bar only in a terminal or a notebook."""

    def __init__(self, title: str, total: int | None, show: bool | None = None) -> None:
        interactive = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
        self.title, self.total, self.done = title, total, 0
        self.show = interactive if show is None else show
        self.due = time.monotonic() + (0 if show else _PATIENCE)
        self.bar: Any = None
        self.lock = threading.Lock()

    def advance(self, steps: int = 1) -> None:
        with self.lock:
            self.done += steps
            if self.bar is None and self.show and time.monotonic() >= self.due:
                from rich.console import Console
                from rich.progress import Progress as Bar

                self.bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
                self.task = self.bar.add_task(self.title, total=self.total)
                self.bar.start()
            if self.bar is not None:
                self.bar.update(self.task, completed=self.done)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.stop()
