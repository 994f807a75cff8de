"""The CPU engine's scenarios of races, on the GPU engine: it finds some, and invents none."""

import pytest
from harness import DEBUG, build, run
from markers import Markers

FLAGS = (*DEBUG, "-arch=compute_80")
FILES = ["data_races.cu", "memory_model.cu", "large_launches.cu", "owners.cu", "one_mistake.cu"]
SCENARIOS = dict(each for file in FILES for each in Markers.of(f"hazards/{file}").scenarios())
FOUND = [
    "read_comes_before_its_write",
    "tile_overwritten_with_equal_values",
    "unaligned_barriers_on_two_paths",
    "arrival_without_wait",
    "stencil_in_place",
    "fence_of_too_small_a_scope",
    "lock_without_fences",
    "relaxed_flag",
    "fence_taken_for_a_barrier",
    "asynchronous_copy_without_a_wait",
    "volatile_data_behind_a_narrow_fence",
    "flag_seen_with_a_narrow_fence",
    "one_holder_of_a_lock_has_no_fence",
    "release_without_acquire",
    "read_only_load_of_what_was_written",
]

pytestmark = pytest.mark.parametrize("engine", ["mock", pytest.param("gpu", marks=pytest.mark.gpu)])


def run_scenario(engine, name, *arguments):
    program = build(f"hazards/{SCENARIOS[name].source.name}", flags=FLAGS)
    return run(program, name, *arguments, engine=engine, options=["--check", "races"])


@pytest.mark.parametrize("name", SCENARIOS)
def test_repair_draws_no_finding(engine, name):
    run_scenario(engine, name, "fixed").assert_ok()


@pytest.mark.parametrize("name", FOUND)
def test_race_is_explained(engine, name):
    SCENARIOS[name].assert_explained(run_scenario(engine, name))


def test_one_missing_barrier_is_one_finding(engine):
    assert run_scenario(engine, "one_barrier_is_missing_for_two_arrays").kinds == ["data-race"]
