"""The driver API from C and from Python, on the CPU engine and, where there is one, on a GPU."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from driver.support import MANNERS, PROGRAMS, place, program
from harness import ENGINES, NVCC, needs_gpu, run
from markers import numbered_lines, place_of


def toolkit_libraries():
    toolkit = Path(shutil.which(NVCC)).resolve().parents[1]
    return min(toolkit.glob("lib*/libnvrtc.so.*")).parent


def loader():
    folder = toolkit_libraries()
    nvrtc = min(folder.glob("libnvrtc.so.*"))
    # NVRTC opens a library beside it, which only the older kind of path leads to.
    rpath = f"-Xlinker=--disable-new-dtags,-rpath={folder}"
    return program("load.c", f"-L{folder}", f"-l:{nvrtc.name}", rpath)


def compiled(folder, name, *flags):
    subprocess.run([NVCC, *flags, PROGRAMS / "fill.cu", "-o", folder / name], check=True)
    return folder / name


def overflow_of(*command, **settings):
    """Checks that the right version runs clean, and returns the one finding of the wrong one."""
    right = run(*command, "right", **settings)
    right.assert_clean()
    assert right.stdout.endswith("ok\n")
    wrong = run(*command, "wrong", **settings)
    assert (wrong.status, wrong.kinds) == (1, ["out-of-bounds"]), wrong.stderr
    return wrong.findings[0]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("source", ["text", PROGRAMS / "fill.cu"], ids=["ptx", "nvrtc"])
def test_overflow_from_c(engine, source):
    finding = overflow_of(loader(), source, engine=engine)
    assert place("load.c", "allocates") in map(place_of, finding["notes"])


def test_overflow_on_the_mock_of_a_gpu():
    overflow_of(loader(), PROGRAMS / "fill.cu", engine="mock")


def test_overflow_in_linked_ptx():
    overflow_of(loader(), "linked")


@pytest.mark.parametrize("engine", ENGINES)
def test_overflow_in_a_fat_binary(engine, tmp_path):
    image = compiled(tmp_path, "fill.fatbin", "-fatbin", "-lineinfo")
    finding = overflow_of(loader(), image, engine=engine)
    assert place_of(finding["where"]) == place("fill.cu", "overflows")


def test_a_cubin_is_checked_if_it_kept_its_ptx(tmp_path):
    kept = compiled(tmp_path, "kept.cubin", "-cubin", "-arch=sm_90", "-lineinfo")
    assert place_of(overflow_of(loader(), kept)["where"]) == place("fill.cu", "overflows")
    result = run(loader(), compiled(tmp_path, "bare.cubin", "-cubin", "-arch=sm_90"), "right")
    assert result.kinds == ["unsupported"]
    assert "without PTX" in result.findings[0]["message"]


def test_a_linked_cubin_gives_the_lines_of_inlined_code(tmp_path):
    cubin = tmp_path / "linked.cubin"
    sources = [PROGRAMS / "fill_by_call.cu", PROGRAMS / "store.cu"]
    flags = ["-arch=sm_90", "-lineinfo", "-rdc=true", "-dlink", "-cubin"]
    subprocess.run([NVCC, *flags, *sources, "-o", cubin], check=True)
    result = run(loader(), cubin, "wrong")
    assert place_of(result.findings[0]["where"]) == place("store.cu", "overflows"), result.stderr
    assert "{}:{}".format(*place("store.cu", "inlines")) in result.stderr
    assert "{}:{}".format(*place("fill_by_call.cu", "calls")) in result.stderr


@pytest.mark.gpu
@needs_gpu
def test_a_bare_cubin_runs_unguarded_on_a_gpu(tmp_path):
    cubin = compiled(tmp_path, "bare.cubin", "-cubin", "-arch=native")
    result = run(loader(), cubin, "right", engine="gpu")
    assert (result.kinds, result.stdout) == (["unchecked"], "ok\n"), result.stderr


MISTAKES = {
    "no_init": ("invalid-call", "before cuInit"),
    "no_context": ("invalid-call", "cuCtxSetCurrent"),
    "dead_context": ("invalid-handle", "cuCtxDestroy destroyed"),
    "last_context": ("use-after-reset", "cuCtxDestroy"),
    "second_context": ("use-after-reset", "cuCtxDestroy"),
    "misspelled": ("not-a-symbol", "nearest name that the module has is `fill`"),
    "mangled": ("not-a-symbol", "ask for `_Z5scalePf`"),
    "variable": ("not-a-symbol", "nearest name that the module has is `base`"),
    "unloaded": ("invalid-handle", "cuModuleUnload unloaded"),
    "long_copy": ("copy-out-of-bounds", "`values`"),
    "freed_twice": ("double-free", "cuMemFree frees `values`"),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", MISTAKES)
def test_mistake(engine, name):
    kind, words = MISTAKES[name]
    result = run(program("mistakes.c"), name, engine=engine)
    assert result.kinds == [kind], result.stdout + result.stderr
    assert place_of(result.findings[0]["where"]) == place("mistakes.c", name)
    assert words in result.stderr


def test_a_call_that_we_lack_says_so():
    result = run(program("mistakes.c"), "lacking")
    assert result.kinds == ["unsupported"]
    assert "cuDestroyExternalMemory" in result.findings[0]["message"]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("source", ["mixed.cu", "objects.c", "logs.c"])
def test_correct_program(engine, source):
    result = run(program(source), engine=engine)
    result.assert_clean()
    assert result.stdout == "ok\n"


@pytest.mark.parametrize("engine", ENGINES)
def test_a_library_that_does_not_compile_is_refused(engine):
    assert run(program("bad_library.c"), engine=engine).stdout == "ok\n"


def test_the_mock_of_a_gpu_keeps_an_error_log():
    run(program("logs.c"), engine="mock").assert_ok()


@pytest.mark.parametrize("engine", ENGINES)
def test_answers_as_a_real_driver(engine):
    result = run(program("probe.c"), engine=engine)
    assert result.stdout.splitlines() == (PROGRAMS / "probe.expected").read_text().splitlines()


def run_mapped(name, *options):
    result = run(program("mapped.c"), name, options=["--gpus", "2", *options])
    assert result.stdout == "ok\n", result.stdout + result.stderr
    return result


RIGHT_MAPPINGS = [
    "grows_and_shrinks",
    "crosses_a_hole",
    "reaches_another_reservation",
    "has_two_addresses",
    "lives_while_it_is_held",
    "outlives_its_context",
    "describes_itself",
    "says_no",
    "is_shared",
]
WRONG_MAPPINGS = {
    "overflow": ("out-of-bounds", "cuMemMap allocated", "maps"),
    "kernel_after_unmap": ("use-after-free", "cuMemUnmap has freed", "unmaps"),
    "fill_after_unmap": ("use-after-free", "cuMemUnmap has freed", "unmaps"),
    "long_fill": ("copy-out-of-bounds", "cuMemMap allocated", "maps"),
    "kernel_without_access": ("out-of-bounds", "poke writes", None),
    "fill_without_access": ("invalid-call", "cuMemSetAccess has given no device access", None),
    "freed": ("invalid-free", "release it with cuMemUnmap", "maps"),
    "hidden_device": ("invalid-call", "CUDA_VISIBLE_DEVICES hides", None),
    "on_the_host": ("unsupported", "mappings for the host", None),
}


@pytest.mark.parametrize("options", MANNERS, ids=" ".join)
@pytest.mark.parametrize("name", RIGHT_MAPPINGS)
def test_mapped_memory(name, options):
    run_mapped(name, *options).assert_clean()


@pytest.mark.parametrize("options", MANNERS, ids=" ".join)
@pytest.mark.parametrize("name", WRONG_MAPPINGS)
def test_mistake_with_mapped_memory(name, options):
    kind, words, mark = WRONG_MAPPINGS[name]
    result = run_mapped(name, *options)
    assert result.kinds == [kind], result.stderr
    assert words in " ".join(result.stderr.split())
    assert not mark or place("mapped.c", mark) in map(place_of, result.findings[0]["notes"])


def test_mapping_calls_name_the_wrong_argument():
    lines = numbered_lines(PROGRAMS / "mapped.c")
    marked = {n: line.split("// ")[1] for n, line in lines.items() if "// `" in line}
    findings = run_mapped("wrong_arguments").findings
    named = {f["where"]["line"]: re.search(r"`\w+`", f["message"])[0] for f in findings}
    assert named == marked


def test_python_lines_skip_libraries_and_hold_in_threads(tmp_path):
    script = shutil.copy(PROGRAMS / "with_ctypes.py", tmp_path / "größe.py")
    result = run(sys.executable, script)
    (finding,) = result.findings
    line = place("with_ctypes.py", "frees")[1]
    assert (finding["kind"], place_of(finding["where"])) == ("double-free", ("größe.py", line))
    assert finding["where"]["function"] == "free_twice"


def test_code_that_is_compiled_anew_has_its_own_lines():
    script = """if True:
        import ctypes
        runtime = ctypes.CDLL("libcudart.so.13")
        def run_cell(n):
            text = "\\n" * n + f"runtime.cudaFree(ctypes.c_void_p({4096 * n}))"
            exec(compile(text, "cell.py", "exec"))
        for n in range(1, 9):
            run_cell(n)"""
    result = run(sys.executable, "-c", script)
    assert [finding["where"]["line"] for finding in result.findings] == list(range(2, 10))


def python_overflow(script, **settings):
    folders = [str(toolkit_libraries()), *os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)]
    environment = {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders))}
    finding = overflow_of(sys.executable, PROGRAMS / script, env=environment, **settings)
    places = [*map(place_of, finding["notes"])]
    assert place(script, "allocates") in places and place(script, "launches") in places
    return finding


@pytest.mark.parametrize("engine", ENGINES)
def test_cuda_bindings(engine):
    finding = python_overflow("bindings.py", engine=engine)
    assert place_of(finding["where"]) == place("fill.cu", "overflows")


def test_a_stripped_runtime_in_a_python_module_is_refused():
    result = run(sys.executable, "-c", "from cuda.bindings import runtime; runtime.cudaMalloc(4)")
    assert result.kinds == ["unsupported"]
    assert "cuda.bindings.driver" in result.findings[0]["help"]
