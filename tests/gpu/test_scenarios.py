"""Mistakes that the GPU engine's guards and its host find, on a GPU and on the mock back end."""

import pytest
from harness import DEBUG, assemble_guards, build, run
from markers import Markers

SOURCES = [
    "gpu/cold_path.cu",
    "gpu/floats.cu",
    "gpu/heap.cu",
    "gpu/hopper.cu",
    "gpu/host.cu",
    "gpu/locks.cu",
]
SCENARIOS = [
    pytest.param(source, name, markers, id=name)
    for source in SOURCES
    for name, markers in Markers.of(source).scenarios()
]
ENGINES = ["mock", pytest.param("gpu", marks=pytest.mark.gpu)]


def run_scenario(source, engine, *arguments, options=(), debug="validate"):
    program = build(source, flags=(*DEBUG, *Markers.of(source).setting("flags").split()))
    return run(program, *arguments, engine=engine, options=options, env={"CULPRIT_DEBUG": debug})


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("source", "name", "markers"), SCENARIOS)
def test_scenario_and_its_repair(source, name, markers, engine):
    options = markers.options(engine)
    markers.assert_holds(run_scenario(source, engine, name, options=options))
    repaired = run_scenario(source, engine, name, "fixed", options=options)
    repaired.assert_ok()
    assert "the mock saw" not in repaired.stderr, repaired.stderr


@pytest.mark.parametrize(("name", "markers"), list(Markers.of("gpu/floats.cu").scenarios()))
def test_the_cpu_engine_finds_the_same_floats(name, markers):
    options = ["--tier", "interpreter"]
    markers.assert_holds(run_scenario("gpu/floats.cu", "cpu", name, options=options))
    run_scenario("gpu/floats.cu", "cpu", name, "fixed", options=options).assert_ok()


def test_a_kernel_that_is_too_long_for_the_floats_check_is_told_of():
    done = run_scenario("gpu/long_sum.cu", "mock", options=["--check", "floats"])
    done.assert_clean()
    assert "NaNs were not looked for in 1 of the kernels" in done.stderr


@pytest.mark.parametrize(("source", "name", "markers"), SCENARIOS)
def test_ptxas_accepts_the_guards(source, name, markers, tmp_path):
    options = markers.options("mock")
    done = run_scenario(source, "mock", name, options=options, debug="guards,no-proofs")
    assemble_guards(done, tmp_path)
