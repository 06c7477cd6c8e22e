import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import kernstop

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
CARS = ROOT / "docs" / "examples" / "cars.csv"
TINY = {"n": [30, 40], "c": [0, 1], "replications": 8, "n_jobs": 1}


def run_tiny_study(out=None, **keys):
    return kernstop.run_study(**TINY | keys, out=out)


def format_arguments(keys):
    return [f"{key}={value}".replace(" ", "") for key, value in keys.items()]


def read_replication_lines(output_directory):
    return (Path(output_directory) / "replications.csv").read_text().splitlines()


def start_command(*arguments, **options):
    command = [sys.executable, "-m", "kernstop", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes, **options)


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition was not met within {timeout} s"
        time.sleep(0.02)


def list_chunk_files(output_directory):
    return sorted(
        f for f in Path(output_directory).glob("store/v1/*/*.npz") if "timing" not in f.parent.name
    )


def write_files(working_directory, files):
    for name, text in files.items():
        (working_directory / name).parent.mkdir(exist_ok=True, parents=True)
        (working_directory / name).write_text(text, encoding="utf-8")


def write_documented_plugin(working_directory):
    """Write out the files of docs/plugins.md, and return the command that follows them."""
    page = (ROOT / "docs" / "plugins.md").read_text("utf-8")
    write_files(
        working_directory, dict(re.findall(r"`([\w/]+\.\w+)`:\n\n```\w+\n(.*?)```", page, re.S))
    )
    return re.search(r"```sh\nkernstop (.*?)\n", page)[1]


def is_within_error(rate, trials, low, high):
    """Whether a rate is within three standard errors of the range from `low` to `high`."""
    return bool(
        low - 3 * np.sqrt(low * (1 - low) / trials)
        <= rate
        <= high + 3 * np.sqrt(high * (1 - high) / trials)
    )


def run_doc_page(name, working_directory, skipped_programs=()):
    """Run a page of docs/ as printed: write its named files, and run its other blocks in order."""
    page = (ROOT / "docs" / name).read_text("utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    blocks = re.findall(r"(?:`([\w/]+\.\w+)`:\n\n)?```(python|yaml|sh|tex)\n(.*?)```", page, re.S)
    printed = []
    for file, language, code in blocks:
        if file:
            write_files(working_directory, {file: code})
            continue
        if code.split()[0] in skipped_programs:
            continue
        command = [sys.executable, "-c", code] if language == "python" else ["bash", "-ec", code]
        environment = os.environ | {"PATH": path, "MPLBACKEND": "agg", "OPENBLAS_NUM_THREADS": "1"}
        process = subprocess.run(
            command, cwd=working_directory, env=environment, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        printed.append(process.stdout)
    return page, printed
