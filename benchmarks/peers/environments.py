"""Sets each peer up in a virtual environment of its own, once. PufferLib needs Linux and a C++ compiler."""

import hashlib
import html
import io
import os
import re
import subprocess
import sys
import tarfile
import urllib.parse
import urllib.request
import venv
from pathlib import Path

HERE = Path(__file__).parent
HOME = Path(os.environ.get("PLAYMILL_PEERS_DIR") or HERE.parents[1] / ".venv-peers")

_INDEX = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/")
_PUFFER, _PUFFER_SHA256 = "pufferlib-3.0.0", "7df3a3e3f5f894d78d2a1f5374097890aec01473183e748abefe4f3faa10eaa9"


def python_of(peer):
    folder, requirements = HOME / peer, HERE / f"{peer}.txt"
    python, stamp = folder / "bin" / "python", folder / "installed"
    if not stamp.is_file() or stamp.read_text() != requirements.read_text():
        print(f"Setting up {peer} in {folder}", file=sys.stderr)
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--requirement", requirements], check=True)
        if peer == "pufferlib":
            _build_pufferlib(folder, python)
        stamp.write_text(requirements.read_text())
    return python


def _unpack_pufferlib(folder):
    """Not with pip, which would run a set-up script that downloads libraries for every game."""
    page = f"{_INDEX}/pufferlib/"
    link = re.search(rf'href="([^"]*{_PUFFER}\.tar\.gz[^"]*)"', urllib.request.urlopen(page).read().decode())[1]
    archive = urllib.request.urlopen(urllib.parse.urljoin(page, html.unescape(link))).read()
    if hashlib.sha256(archive).hexdigest() != _PUFFER_SHA256:
        sys.exit(f"{link} is not the file that this benchmark was written for.")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder / _PUFFER


def _build_pufferlib(folder, python):
    """Its advantage kernel and its CartPole, which gets CartPole-v1's 500 steps in place of 200."""

    def ask(module, expression):
        return subprocess.check_output([python, "-c", f"import {module}; print({expression})"], text=True).strip()

    source = _unpack_pufferlib(folder)
    script, game, raylib = source / "setup.py", source / "pufferlib/ocean/cartpole", source / "raylib-5.5_linux_amd64"
    script.write_text("c_extension_paths = []\n" + script.read_text())
    environment = os.environ | {"NO_OCEAN": "1", "PATH": f"{python.parent}:/usr/bin:/bin"}
    subprocess.run([python, script, "--quiet", "build_ext", "--inplace"], cwd=source, env=environment, check=True)

    rules = game / "cartpole.h"
    rules.write_text(rules.read_text().replace("MAX_STEPS 200", "MAX_STEPS 500"))
    headers = [
        raylib / "include",
        ask("numpy", "numpy.get_include()"),
        ask("sysconfig", "sysconfig.get_path('include')"),
    ]
    flags = ["-O3", "-march=native", "-flto", "-shared", "-fPIC", "-w", *(f"-I{each}" for each in headers)]
    linked = [raylib / "lib" / "libraylib.a", "-lm"]
    subprocess.run(["cc", *flags, game / "binding.c", *linked, "-o", game / "binding.so"], check=True)
    Path(ask("sysconfig", "sysconfig.get_path('purelib')"), "pufferlib.pth").write_text(str(source))
