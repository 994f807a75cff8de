"""Mistakes that both engines explain alike, the GPU engine under `--check all`."""

import pytest
from harness import DEBUG, assemble_guards, build, run
from markers import Markers

SOURCES = ["gpu/dependent.cu", "gpu/ordering.cu", "gpu/pinned.cu", "gpu/rows.cu", "gpu/shuffles.cu"]
FLAGS = (*DEBUG, "-arch=sm_90")
ALL = ["--check", "all"]


def scenarios_of(*sources):
    return [
        pytest.param(source, name, markers, id=name)
        for source in sources
        for name, markers in Markers.of(source).scenarios()
    ]


def run_scenario(source, engine, *arguments, options=ALL, debug="validate"):
    program = build(source, flags=FLAGS)
    return run(program, *arguments, engine=engine, options=options, env={"CULPRIT_DEBUG": debug})


@pytest.mark.parametrize("engine", ["cpu", "mock", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("source", "name", "markers"), scenarios_of(*SOURCES))
def test_scenario_and_its_repair(source, name, markers, engine):
    run_scenario(source, engine, name, "fixed").assert_ok()
    if markers.expected():
        markers.assert_explained(run_scenario(source, engine, name))


def test_the_host_is_not_watched_by_default():
    run_scenario("gpu/pinned.cu", "mock", "download_read_too_early", options=[]).assert_ok()


@pytest.mark.parametrize(
    ("source", "name", "markers"), scenarios_of("gpu/ordering.cu", "gpu/shuffles.cu")
)
def test_ptxas_accepts_the_added_code(source, name, markers, tmp_path):
    assemble_guards(run_scenario(source, "mock", name, debug="guards,no-proofs"), tmp_path)


def test_shuffles_that_every_lane_comes_to_get_no_code():
    done = run_scenario("gpu/shuffles.cu", "mock", "every_lane_comes", debug="guards")
    done.assert_ok()
    assert "guarded PTX" not in done.stderr
