"""`kernstop merge`: joins the shards of `kernstop run shard=i/k` into the unsharded run."""

import argparse
from pathlib import Path

from kernstop.cli.errors import handle_input_errors, report_error
from kernstop.study.errors import OutputError
lazy from kernstop.cli.run import report_results
lazy from kernstop.study.execution.merge import merge_shards
lazy from kernstop.study.execution.shard_set import read_shards
lazy from kernstop.study.results.sweep import write_sweep


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernstop merge",
        description="Join the shards of `kernstop run shard=i/k` into the unsharded run.",
        allow_abbrev=False,
    )
    parser.add_argument("shards", nargs="+", type=Path, metavar="SHARD", help="each shard's out")
    parser.add_argument("--out", required=True, help="the output directory of the whole run")
    return parser


@handle_input_errors
def main(arguments: list[str]) -> int:
    """Run the command with these `arguments`, and return its exit status."""
    options = _build_parser().parse_intermixed_args(arguments)
    if not options.out:
        return report_error("--out must be a directory; got ''")
    try:
        return _merge_directories([path.expanduser() for path in options.shards], options.out)
    except OutputError as error:
        return report_error(error)


def _merge_directories(directories: list[Path], out: str) -> int:
    shards = read_shards(directories)
    runs = list(merge_shards(shards, out))
    output_directory = Path(out).expanduser()
    sweep = shards[0].record.get("sweep")
    archive_directory = write_sweep(runs, output_directory, sweep["x_axis"]) if sweep else None
    status = max(report_results(results) for _, results in runs)
    if archive_directory:
        print(f"\n{output_directory} held other tables, which are now in {archive_directory}")
    print(f"\nMerged {len(shards):,} {'shards' if len(shards) > 1 else 'shard'} into {out}.")
    return status
