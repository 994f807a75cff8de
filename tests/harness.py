"""Builds CUDA programs, with a cache, and runs them under Culprit."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent
BUILD = Path(os.environ.get("CULPRIT_BUILD", ROOT / "build")).resolve()
CULPRIT = BUILD / "bin" / "culprit"
DEBUG = ("-g", "-lineinfo")

# For programs that test bounds or calls, and let their threads race or leave memory unwritten.
GUARDS_ALONE = ("--check", "calls,bounds,sync")

# For programs that compute NaNs and infinities on purpose.
WITHOUT_FLOATS = ("--check", "calls,bounds,sync,init,races")


def find_nvcc():
    """Where the build looks, too. It goes on PATH for the tests that run CMake or a shell."""
    folders = [os.environ["PATH"], "/usr/local/cuda/bin", str(ROOT / ".toolkit/nvidia/cu13/bin")]
    os.environ["PATH"] = os.pathsep.join(folders)
    return os.environ.get("CULPRIT_NVCC", "nvcc")


NVCC = find_nvcc()


def has_gpu():
    return Path("/dev/nvidiactl").exists()


def has_stand_in(library):
    """The build makes a stand-in only for a library whose header it finds."""
    return (BUILD / f"lib/culprit/stand-ins/libraries/lib{library}.so").exists()


needs_gpu = pytest.mark.skipif(not has_gpu(), reason="no GPU")

TIERS = ["interpreter", "compiler"]
ENGINES = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]

# The mock is the GPU engine with the CPU engine in the place of a GPU.
ENGINES_AND_MOCK = [*ENGINES, "mock"]


def build(*sources, flags=DEBUG, compiler=NVCC, name=None):
    """The program made from these files (relative to tests/), rebuilt only when they change."""
    paths = [TESTS / source for source in sources]
    headers = {header for path in paths for header in path.parent.glob("*.*h")}
    text = b"".join(path.read_bytes() for path in [*paths, *headers])
    headers |= {header for header in TESTS.glob("*.cuh") if header.name.encode() in text}
    headers |= {TESTS / "expect.cuh", *(ROOT / "include").rglob("*.h")}
    digest = hashlib.sha256(repr((compiler, tuple(flags), sources, name)).encode())
    for path in [*paths, *sorted(headers)]:
        digest.update(path.read_bytes())
    folder = BUILD / "test-programs" / digest.hexdigest()[:20]
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / (name or paths[0].stem)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            partial = folder / "partial"
            includes = [f"-I{ROOT / 'include'}", f"-I{TESTS}"]
            succeed(compiler, "-w", *includes, *paths, *flags, "-o", partial)
            partial.rename(program)
        program.touch()  # Culprit quotes no source that is newer, as after a checkout
    return program


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    findings: list = field(default_factory=list)
    engine: str = "cpu"

    @property
    def kinds(self):
        return [finding["kind"] for finding in self.findings]

    def assert_clean(self):
        assert (self.status, self.kinds) == (0, []), self.stdout + self.stderr

    def assert_ok(self):
        """It is clean, and came to the end of a scenario."""
        self.assert_clean()
        assert self.stdout.splitlines()[-1:] == ["ok"], self.stdout + self.stderr


def environment(**more):
    """Culprit, however it is started, takes the CPU engine and keeps out of the user's cache."""
    cache = str(BUILD / "test-cache")
    return {**os.environ, "XDG_CACHE_HOME": cache, "CULPRIT_OPTIONS": "--engine cpu", **more}


def tool(*command, env=None, **more):
    """Runs any command to its end. `env` adds to the environment; `more` is for subprocess."""
    how = {"capture_output": True, "text": True, "errors": "replace", "timeout": 600, **more}
    done = subprocess.run(command, env=environment(**(env or {})), **how)
    return Run(done.returncode, done.stdout, done.stderr)


def succeed(*command, **more):
    done = tool(*command, **more)
    assert done.status == 0, done.stdout + done.stderr
    return done


def culprit(*arguments, **more):
    return tool(CULPRIT, *arguments, **more)


def read_report(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def run(*command, options=(), engine="cpu", env=None, **more):
    """Runs `culprit OPTIONS COMMAND`, and reads its findings."""
    env = dict(env or {})
    if engine == "mock":
        words = filter(None, [env.get("CULPRIT_DEBUG"), "mock"])
        engine, env["CULPRIT_DEBUG"] = "gpu", ",".join(words)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "findings.json"
        done = culprit("--engine", engine, "--json", report, *options, *command, env=env, **more)
        return replace(done, engine=engine, findings=read_report(report) if report.exists() else [])


def assemble_guards(done, folder, *options):
    """Gives ptxas all that a run under CULPRIT_DEBUG=guards has printed."""
    units = set(re.findall(r"// guarded PTX\n(.*?)// end of guarded PTX", done.stderr, re.S))
    assert units, done.stderr
    ptxas = Path(shutil.which(NVCC)).resolve().with_name("ptxas")
    for unit in units:
        assert not re.search(r"@!?%\w+ testp", unit), "ptxas drops the predicate of a testp.f64"
        (folder / "unit.ptx").write_text(unit)
        succeed(ptxas, "-arch=sm_90a", *options, "unit.ptx", cwd=folder)


def run_in_tier(tier, *command, options=(), **more):
    """The same on the CPU engine, and asserts that no kernel ran in another tier."""
    done = run(*command, options=["--tier", tier, "--stats", *options], **more)
    ran = set(re.findall(r"^ +\d+  (interpreter|compiler) ", done.stderr, re.M))
    assert tier == "auto" or ran <= {tier}, done.stderr
    return done
