"""Each probe prints, in order, the lines of its .expected file, as an H100 or H200 does.

The only other lines that it may print are those of UNRECORDED.
"""

from pathlib import Path

import pytest
from driver.support import STAND_IN
from harness import WITHOUT_FLOATS, build, needs_gpu, run, run_in_tier
from markers import Markers

HERE = Path(__file__).parent
CALLS = sorted(path.stem for path in HERE.glob("api-*.cu"))
INSTRUCTIONS = sorted(path.stem for path in [*HERE.glob("ptx-*.cu"), *HERE.glob("sm90-*.cu")])
MAKE_NANS = {"ptx-approx", "ptx-contraction", "ptx-convert", "ptx-float", "ptx-half"}

# Labels of what CUDA leaves undefined, such as NaN payloads and crashes on dead handles, and of the
# differences that docs/compatibility.md lists.
UNRECORDED = (
    *("bits.", "ub.", "unmapped_host.", "null.address.", "null.size.", "null.process"),
    *("batch.query", "batch.read_in_stream_order", "batch.first_after_failure"),
    *("arrays.split_element", "loading.target_too_new", "sticky.after_reset."),
    *("creating.import_other_file", "creating.import_closed_file"),
    "capped.failed_in_another_stream",
    "copies.rows_unchanged.set",  # NVIDIA's answer follows what earlier calls left on the stack
    *("filter.floats(0.600000024,0.5,", "filter.floats(0.600000024,0.69", "filter.floats(0.509"),
    *("filter.signed_bytes(0.600000024,0.69", "filter.signed_bytes(1.21"),
    *("filter.halves(1.39", "filter.halves(0.89"),
)

# The lines that meet the GPU engine's limits, which docs/gpu.md lists.
OTHERWISE_ON_A_GPU = {
    "api-mappings": ("past_reservation.map",),
    "api-pool-reuse": (
        "counters.reserved_after_frees",
        "counters.reserved_high",
        "counters.reserved_before",
    ),
}

# These rest on calls that go straight to the real driver, which the mock lacks.
BEYOND_THE_MOCK = ("own_work.record_", "own_work.query", "own_work.wait", "own_work.stream_after")


def missing_lines(wanted, printed):
    missing, position = [], 0
    for line in wanted:
        if line in printed[position:]:
            position = printed.index(line, position) + 1
        else:
            missing.append(line)
    return missing


def check_probe(name, tier=None, **how):
    flags = Markers.of(HERE / f"{name}.cu").setting("flags").split()
    if "-lcuda" in flags:  # not every toolkit has a stub of it
        flags += [f"-L{STAND_IN}", "-Xlinker=--allow-shlib-undefined"]
    program = build(f"probes/{name}.cu", flags=flags)
    done = run_in_tier(tier, program, **how) if tier else run(program, **how)
    wanted = (HERE / f"{name}.expected").read_text().splitlines()
    if how.get("engine") in ("gpu", "mock"):
        wanted = [line for line in wanted if not line.startswith(OTHERWISE_ON_A_GPU.get(name, ()))]
    if how.get("engine") == "mock":
        wanted = [line for line in wanted if not line.startswith(BEYOND_THE_MOCK)]
    assert missing_lines(wanted, done.stdout.splitlines()) == [], done.stdout
    if how.get("engine") not in ("gpu", "mock"):
        others = set(done.stdout.splitlines()) - set(wanted)
        assert [line for line in others if not line.startswith(UNRECORDED)] == []
    if name in INSTRUCTIONS:  # the others make wrong calls on purpose
        done.assert_clean()


@pytest.mark.parametrize("tier", ["auto", "compiler"])
@pytest.mark.parametrize("name", CALLS)
def test_calls_answer_as_on_a_gpu(name, tier):
    check_probe(name, tier, options=["--gpus", "1"])


@pytest.mark.parametrize("tier", ["auto", "interpreter", "compiler"])
@pytest.mark.parametrize("name", INSTRUCTIONS)
def test_instructions_compute_as_on_a_gpu(name, tier):
    check_probe(name, tier, options=WITHOUT_FLOATS if name in MAKE_NANS else ())


def test_floats_are_rounded_alike_without_avx512():
    check_probe("ptx-float", "compiler", options=[*WITHOUT_FLOATS, "--avx2"])


def test_products_are_the_same_in_narrow_vectors():
    check_probe("sm90-products", "interpreter", options=["--avx2"])


@pytest.mark.parametrize("name", ["api-argument-rules", "api-contexts", "api-pool-reuse"])
def test_gpu_engine_changes_no_answer_of_the_mock(name):
    check_probe(name, engine="mock", options=["--gpus", "1"])


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("name", [*CALLS, *INSTRUCTIONS])
def test_gpu_engine_changes_no_answer(name):
    check_probe(name, engine="gpu")
