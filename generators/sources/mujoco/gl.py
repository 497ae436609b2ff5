"""This module finds an OpenGL back end that works on this machine."""

import os
import subprocess
import sys
from functools import cache
from importlib import import_module
from typing import Any

from compbench.utils.errors import CompbenchError

PROBE_SECONDS = 120
_BACKENDS = {"linux": ("egl", "osmesa", "glfw"), "darwin": ("cgl", "glfw")}
_OWN_MODULES = ("egl", "osmesa", "cgl")  # Other values, such as glx and wgl, have no module in MuJoCo.
_PROBE = """
import os, mujoco
context = mujoco.GLContext(8, 8)
context.make_current()
from OpenGL import GL
print(GL.glGetString(GL.GL_RENDERER).decode(), GL.glGetString(GL.GL_VERSION).decode(), sep=", ", flush=True)
os._exit(0)
"""


@cache
def choose_backend() -> str:
    """Set the environment variables for the first back end that works, and return a description of its driver.

    Each back end is tried in a separate process, because one that fails may crash, and cannot be unloaded.
    """
    os.environ.setdefault("LP_NUM_THREADS", "0")  # The software renderer's threads would slow the other workers.
    requested = os.environ.get("MUJOCO_GL", "").strip().lower()
    backends = (requested,) if requested else _BACKENDS.get(sys.platform, ("glfw",))
    for backend in backends:
        settings = {"MUJOCO_GL": backend, "PYOPENGL_PLATFORM": backend if backend in ("egl", "osmesa") else ""}
        if driver := _probe(settings):
            os.environ.update(settings)
            return f"{backend}: {driver}"
    unset = "Unset MUJOCO_GL to let compbench choose, or install" if requested else "Install"
    raise CompbenchError(
        f"MuJoCo cannot render: no OpenGL back end works (tried {', '.join(backends)}). {unset} Mesa's EGL: "
        "`apt-get install libegl1 libgl1 libgl1-mesa-dri` on Debian and Ubuntu, "
        "`dnf install mesa-libEGL mesa-libGL mesa-dri-drivers` on Fedora."
    )


def gl_context(size: int) -> Any:
    """Create a context of the chosen back end.

    `mujoco.GLContext` is not used, because a plugin may have imported MuJoCo before the back end was chosen.
    """
    return import_module(backend_module(os.environ["MUJOCO_GL"], sys.platform)).GLContext(size, size)


def backend_module(backend: str, platform: str) -> str:
    """Return the name of the module that MuJoCo uses for a value of `MUJOCO_GL`."""
    default = "cgl" if platform == "darwin" and backend != "glfw" else "glfw"
    return f"mujoco.{backend if backend in _OWN_MODULES else default}"


def _probe(settings: dict[str, str]) -> str:
    try:
        probe = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE],
            env=os.environ | settings,
            capture_output=True,
            text=True,
            timeout=PROBE_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        return ""
    return probe.stdout.strip().rpartition("\n")[2]
