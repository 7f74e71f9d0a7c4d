"""Installs each peer in a virtual environment of its own. PufferLib needs Linux and a C++ compiler."""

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

PEERS_DIR = Path(__file__).parent
VENVS_DIR = Path(os.environ.get("PLAYMILL_PEERS_DIR") or PEERS_DIR.parents[1] / ".venv-peers")

_INDEX_URL = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/")
_PUFFERLIB_RELEASE = "pufferlib-3.0.0"
_PUFFERLIB_SHA256 = "7df3a3e3f5f894d78d2a1f5374097890aec01473183e748abefe4f3faa10eaa9"


def python_of(peer):
    """Return the Python of a peer's virtual environment, which is made first if it is missing or out of date."""
    folder = VENVS_DIR / peer
    python = folder / "bin" / "python"
    requirements = PEERS_DIR / f"{peer}.txt"
    installed = folder / "installed"  # a copy of the requirements, written once they are all installed
    if not installed.is_file() or installed.read_text() != requirements.read_text():
        print(f"Setting up {peer} in {folder}", file=sys.stderr)
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--requirement", requirements], check=True)
        if peer == "pufferlib":
            _install_pufferlib(folder, python)
        installed.write_text(requirements.read_text())
    return python


def _install_pufferlib(folder, python):
    """Build the two parts of PufferLib that the benchmark needs, and put its source on the environment's path."""
    source = _download_pufferlib(folder)
    _build_advantage_kernel(source, python)
    _build_cartpole(source, python)
    site_packages = _query(python, "sysconfig", "get_path('purelib')")
    Path(site_packages, "pufferlib.pth").write_text(str(source))


def _download_pufferlib(folder):
    """Download, verify and unpack PufferLib's source, and return its folder.

    pip is not used, because it would run a set-up script that downloads libraries for every one of PufferLib's envs.
    """
    page_url = f"{_INDEX_URL}/pufferlib/"
    page = urllib.request.urlopen(page_url).read().decode()
    link = re.search(rf'href="([^"]*{_PUFFERLIB_RELEASE}\.tar\.gz[^"]*)"', page)[1]
    archive = urllib.request.urlopen(urllib.parse.urljoin(page_url, html.unescape(link))).read()
    if hashlib.sha256(archive).hexdigest() != _PUFFERLIB_SHA256:
        sys.exit(f"{link} has the wrong SHA-256: it is not the file that this benchmark was written for.")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder / _PUFFERLIB_RELEASE


def _build_advantage_kernel(source, python):
    """Run PufferLib's set-up script with `NO_OCEAN`, which leaves out its C envs."""
    script = source / "setup.py"
    script.write_text("c_extension_paths = []\n" + script.read_text())
    variables = os.environ | {"NO_OCEAN": "1", "PATH": f"{python.parent}:/usr/bin:/bin"}
    subprocess.run([python, script, "--quiet", "build_ext", "--inplace"], cwd=source, env=variables, check=True)


def _build_cartpole(source, python):
    """Compile PufferLib's CartPole, with CartPole-v1's limit of 500 steps in place of its own 200."""
    cartpole = source / "pufferlib/ocean/cartpole"
    raylib = source / "raylib-5.5_linux_amd64"
    header = cartpole / "cartpole.h"
    header.write_text(header.read_text().replace("MAX_STEPS 200", "MAX_STEPS 500"))

    include_dirs = [
        raylib / "include",
        _query(python, "numpy", "get_include()"),
        _query(python, "sysconfig", "get_path('include')"),
    ]
    flags = ["-O3", "-march=native", "-flto", "-shared", "-fPIC", "-w", *(f"-I{path}" for path in include_dirs)]
    libraries = [raylib / "lib" / "libraylib.a", "-lm"]
    subprocess.run(["cc", *flags, cartpole / "binding.c", *libraries, "-o", cartpole / "binding.so"], check=True)


def _query(python, module, call):
    """Return, as text, the result of calling a module's function in another Python."""
    return subprocess.check_output([python, "-c", f"import {module}; print({module}.{call})"], text=True).strip()
