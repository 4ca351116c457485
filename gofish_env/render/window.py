"""The window of `render_mode="human"`, which Tk provides."""

import contextlib
import time
import tkinter

import numpy as np
from numpy.typing import NDArray

NoDisplayError = tkinter.TclError


class Window:
    """Shows each frame for at least `1 / fps` seconds. Raises `NoDisplayError` with no screen."""

    def __init__(self, fps: float) -> None:
        self._root = tkinter.Tk(className="gofish")
        self._root.title("Go Fish")
        self._root.resizable(False, False)
        self._root.protocol("WM_DELETE_WINDOW", self.close)
        self._picture = tkinter.PhotoImage(master=self._root)
        tkinter.Label(self._root, image=self._picture, borderwidth=0).pack()
        self._pause, self._due = 1 / fps, 0.0
        self.open = True

    def show(self, frame: NDArray[np.uint8]) -> None:
        while self.open and time.monotonic() < self._due:
            self._root.update()
            time.sleep(0.01)
        if self.open:
            height, width, _ = frame.shape
            self._picture.configure(data=b"P6 %d %d 255 " % (width, height) + frame.tobytes())
            self._root.update()
            self._due = time.monotonic() + self._pause

    def close(self) -> None:
        self.open = False
        with contextlib.suppress(tkinter.TclError):  # it is already gone
            self._root.destroy()
