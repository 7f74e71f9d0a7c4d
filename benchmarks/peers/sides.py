"""Starting a side's process, and asking it for work."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from peers.environments import HERE, python_of


class Side(contextlib.AbstractContextManager):
    def __init__(self, name, **variables):
        self.name, self._folder = name, tempfile.TemporaryDirectory()  # PufferLib writes where it stands
        command = [sys.executable if name == "playmill" else python_of(name), HERE / f"{name}_side.py"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._errors = Path(self._folder.name, "errors")
        with self._errors.open("w") as errors:
            self._process = subprocess.Popen(
                command, cwd=self._folder.name, env=os.environ | variables, stderr=errors, **pipes
            )

    def send(self, task, **arguments):
        print(json.dumps([task, arguments]), file=self._process.stdin, flush=True)

    def receive(self):
        if not (line := self._process.stdout.readline()):
            sys.exit(f"{self.name} failed:\n{self._errors.read_text()}")
        return json.loads(line)

    def ask(self, task, **arguments):
        self.send(task, **arguments)
        return self.receive()

    def __exit__(self, *_):
        self._process.terminate()
        self._process.communicate()
        self._folder.cleanup()
