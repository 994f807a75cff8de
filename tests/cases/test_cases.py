"""Each .cu file here has one real mistake, and its repair under -DFIXED. See ../markers.py."""

import os
import re
from pathlib import Path

import harness
import pytest
from harness import ENGINES
from markers import Markers

FOLDER = Path(__file__).parent
CASES = sorted(path.stem for path in FOLDER.glob("*.cu"))
CORE_CASES = [name for name in CASES if name.startswith("core-")]

# The mock has none of NVIDIA's libraries, and docs/gpu.md lists the other limits.
BEYOND_THE_MOCK = {
    "cublas-leading-dimension-of-square-case",
    "managed-read-before-synchronize",
}


def case(name):
    return Markers.of(FOLDER / f"{name}.cu")


def build(markers, *flags):
    names = [markers.source.name, *markers.setting("also").split()]
    sources = [f"cases/{name}" for name in names]
    return harness.build(*sources, flags=(*flags, *markers.setting("flags").split()))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", CASES)
def test_the_mistake_is_explained(name, engine):
    markers = case(name)
    options = markers.options(engine)
    run = harness.run(build(markers, *harness.DEBUG), options=options, engine=engine)
    markers.assert_explained(run)


@pytest.mark.parametrize("name", CASES)
def test_the_compiler_finds_the_same(name):
    """Most cases are too short to be compiled otherwise."""
    markers = case(name)
    program = build(markers, *harness.DEBUG)
    markers.assert_explained(
        harness.run_in_tier("compiler", program, options=markers.options("cpu"))
    )


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", CASES)
def test_the_repair_draws_no_finding(name, engine):
    markers = case(name)
    options = markers.options(engine)
    program = build(markers, *harness.DEBUG, "-DFIXED")
    for checks in ["calls,bounds,sync", "all"] if engine == "cpu" else ["calls,bounds"]:
        run = harness.run(program, options=[*options, "--check", checks], engine=engine)
        run.assert_clean()
        assert "ok" in run.stdout.splitlines()


@pytest.mark.parametrize("name", sorted(set(CASES) - BEYOND_THE_MOCK))
def test_the_gpu_engine_finds_the_same_on_the_mock(name):
    markers = case(name)
    options = markers.options("cpu")
    if "gpu" not in markers.setting("engines", "cpu gpu"):
        options += ["--check", "all"]
    mistake, repair = build(markers, *harness.DEBUG), build(markers, *harness.DEBUG, "-DFIXED")
    markers.assert_explained(harness.run(mistake, options=options, engine="mock"))
    harness.run(repair, options=options, engine="mock").assert_clean()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", CORE_CASES)
def test_a_core_mistake_is_found_without_debug_information(name, engine):
    markers = case(name)
    options = markers.options(engine)
    run = harness.run(build(markers), options=options, engine=engine)
    if name == "core-address-of-pointer-as-destination":
        # A stack variable's size is unknown, so the copy is only warned of, and may then crash.
        run.findings = [finding for finding in run.findings if finding.get("cause") != "crash"]
    markers.assert_kinds(run)


def test_a_constant_in_a_header_is_found_with_separate_compilation():
    markers = case("constant-defined-in-header")
    markers.assert_explained(harness.run(build(markers, *harness.DEBUG, "-rdc=true")))


@pytest.mark.parametrize("name", CORE_CASES)
def test_the_full_text_of_a_core_finding(name):
    """Renew with `RENEW_SNAPSHOTS=1 python3 -m pytest tests/cases -k full_text`, and review."""
    markers = case(name)
    run = harness.run(build(markers, *harness.DEBUG), options=markers.options("cpu"), cwd=FOLDER)
    finding = re.search(r"^error\[.*?\n\n", run.stderr, re.M | re.S)
    assert finding and len(run.findings) == 1, run.stderr
    text = finding[0].rstrip() + "\n"
    snapshot = FOLDER / "snapshots" / f"{name}.txt"
    if os.environ.get("RENEW_SNAPSHOTS"):
        snapshot.write_text(text)
    assert text == snapshot.read_text()
