"""How the kernels are compiled, cached and interrupted."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gausslib as gl
from gausslib._kernels import jit
from gausslib.kalman import passes
from tests.helpers.kalman_cases import assert_same_estimates, build_model, make_tracker_case
from tests.helpers.support import assert_close

PACKAGE_DIRECTORY = Path(gl.__file__).parent
PROGRAM = """
import numpy as np, gausslib as gl
prior, results = gl.Gaussian([1, 2], [[2, 1], [1, 3]]), []
for R in np.eye(3), np.zeros((3, 3)):
    model = gl.StateSpace([[1, 1], [0, 1]], [[1, 0], [0, 1], [1, 1]], np.eye(2), R, prior)
    y = model.sample(20, rng=0).observations
    y[5, 1] = np.nan
    results += [*model.smooth(y).means[5], model.fit_em(y, "transition", max_iterations=1)[1][1]]
diffuse = gl.Gaussian([1, 2], np.diag([1e24, 1e16]))
model = gl.StateSpace([[1, 1e-3], [0, 1]], [[1, 0.3]], np.eye(2), 1, diffuse)
results += [*model.smooth([1, 3, 2]).means[0]]
results.append(gl.product_moment(prior, [3, 2]))
"""


def run_python(program, directory, **environment):
    environment = os.environ | {"PYTHONPATH": str(directory)} | environment
    command = [sys.executable, "-W", "error", "-c", program]
    return subprocess.check_output(command, cwd=directory, env=environment, text=True)


def test_interpreted_kernels_match_compiled_ones():
    output = run_python(
        PROGRAM + "print(*results)", PACKAGE_DIRECTORY.parent, NUMBA_DISABLE_JIT="1"
    )
    exec(PROGRAM, namespace := {})
    assert_close(np.array(output.split(), float), namespace["results"])


def test_kernel_compiles_without_a_cache_directory(monkeypatch):
    from numba.core import caching

    def add_one(x):
        return x + 1

    def raise_permission_error(_):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", raise_permission_error)
    compiled = jit.compile_cached(add_one)
    assert compiled(1) == 2 and compiled.stats.cache_path is None


def test_editing_any_kernel_source_changes_the_cache_key(tmp_path):
    copy = tmp_path / "gausslib"
    shutil.copytree(PACKAGE_DIRECTORY, copy, ignore=shutil.ignore_patterns("__pycache__", "proof"))
    program = """
import importlib, pathlib
from gausslib._kernels import jit
for path in [*pathlib.Path("gausslib/_kernels").glob("*.py"), "gausslib/_linalg/tolerances.py"]:
    pathlib.Path(path).write_bytes(pathlib.Path(path).read_bytes() + b"#")
    print(importlib.reload(jit).compile_cached(lambda: 0).__qualname__)
"""
    names = run_python(program, tmp_path).split()
    assert len(set(names)) == len(names) > 10


@pytest.mark.parametrize("noise_var", [0, 1])
def test_results_do_not_depend_on_the_chunk_length(monkeypatch, noise_var):
    model = build_model(**make_tracker_case(R=np.diag([noise_var, 1])))
    y = model.sample(200, rng=0).observations
    expected = model.filter(y), model.smooth(y)
    monkeypatch.setattr(passes, "CHUNK_OPERATION_COUNT", 7000)
    assert_close(model.sample(200, rng=0).observations, y, 0)
    assert_same_estimates([model.filter(y), model.smooth(y)], expected, 1e-12)


@pytest.mark.parametrize("kernel_name", ["run_forward_pass", "run_backward_pass"])
def test_long_series_returns_to_the_interpreter_between_chunks(monkeypatch, kernel_name):
    """Python handles Ctrl-C only between two calls."""
    kernel, calls = getattr(passes, kernel_name), []
    monkeypatch.setattr(passes, kernel_name, lambda *args: calls.append(None) or kernel(*args))
    gl.StateSpace(1, 1, 1, 1, gl.Gaussian(0, 1)).smooth(np.zeros(10**6))
    assert len(calls) >= 10


def test_later_processes_load_the_smoother_from_the_cache():
    script = """
import gausslib as gl
from gausslib._kernels.kalman_filter import run_forward_pass
from gausslib._kernels.kalman_smoother import run_backward_pass
gl.StateSpace(1, 1, 1, 1, gl.Gaussian(0, 1)).smooth([1, 2])
print(len(run_forward_pass.stats.cache_misses) + len(run_backward_pass.stats.cache_misses))
"""
    miss_counts = [
        int(subprocess.check_output([sys.executable, "-c", script], env=os.environ | seed))
        for seed in ({"PYTHONHASHSEED": str(index)} for index in range(4))
    ]
    assert miss_counts[1:] == [0, 0, 0]
