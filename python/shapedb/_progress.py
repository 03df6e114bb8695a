"""Progress reporting for long calls."""

import sys
from collections.abc import Callable


def _is_interactive() -> bool:
    """Returns whether stderr is a notebook or a terminal."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class ProgressReporter:
    """Passes progress to the caller's function, or shows it on one line of stderr.

    `progress` is the function, whether to show the line, or None to show it in interactive use.
    """

    def __init__(self, progress: Callable[[str, int, int], object] | bool | None) -> None:
        self._callback = progress if callable(progress) else None
        self._is_visible = progress is True or (progress is None and _is_interactive())
        self._line_width = 0

    def report(self, stage: str, done_count: int, total_count: int) -> None:
        """Reports the steps done in `stage`. A `total_count` of 0 means that it is unknown."""
        if self._callback:
            self._callback(stage, done_count, total_count)
        elif self._is_visible:
            total_suffix = f"/{total_count}" if total_count else ""
            self._overwrite_line(f"{stage} {done_count}{total_suffix}")

    def close(self) -> None:
        """Erases the progress line, if one was shown."""
        if self._line_width:
            print(f"\r{'':{self._line_width}}\r", end="", file=sys.stderr, flush=True)

    def _overwrite_line(self, line: str) -> None:
        self._line_width = max(self._line_width, len(line))
        print(f"\r{line:{self._line_width}}", end="", file=sys.stderr, flush=True)
