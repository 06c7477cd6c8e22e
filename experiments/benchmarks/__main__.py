"""Run the benchmarks named in `parts`. A failing part does not stop the others."""

import sys
import time
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from omegaconf import DictConfig

from experiments.benchmarks import (
    bands,
    competitors,
    interfaces,
    large,
    library,
    mgcv_panels,
    models,
    panel,
    study,
)
from experiments.runner import open_experiment, write_csv
from kernstop.report.machine import describe_environment
from kernstop.report.style import save_figure

PARTS = {
    module.__name__.split(".")[-1]: module
    for module in (
        library,
        models,
        large,
        study,
        interfaces,
        bands,
        competitors,
        panel,
        mgcv_panels,
    )
}


def record_environment(part: str, file: Path) -> None:
    """Replace the row of `part` in `file`, because parts may be run on different machines."""
    rows = [pd.read_csv(file, dtype=str)] if file.exists() else []
    frame = pd.concat([*rows, pd.DataFrame([{"part": part} | describe_environment()])])
    frame.drop_duplicates("part", keep="last").to_csv(file, index=False)


def run_part(name: str, config: DictConfig, output_directory: Path) -> None:
    start = time.perf_counter()
    with TemporaryDirectory() as directory:
        frame = pd.DataFrame(PARTS[name].run_benchmark(config, Path(directory)))
    write_csv(frame, output_directory / f"{name}.csv")
    record_environment(name, output_directory / "machine.csv")
    print(frame.to_string(index=False, na_rep=""))
    print(f"{name} took {time.perf_counter() - start:.0f} s.\n", flush=True)
    if name == "library":
        save_figure(library.draw_figure(frame), output_directory / "library.png")


if __name__ == "__main__":
    failed_parts = []
    settings_file = Path(__file__).with_name("settings.yaml")
    with open_experiment(settings_file, "bench") as (config, output_directory):
        for name in config.parts:
            try:
                run_part(name, config, output_directory)
            except Exception:
                traceback.print_exc()
                failed_parts.append(name)
    if failed_parts:
        sys.exit(f"These parts failed: {', '.join(failed_parts)}.")
