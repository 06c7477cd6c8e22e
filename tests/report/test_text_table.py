from kernstop.report.text_table import TextTable, format_markdown

TABLE = TextTable(["method", "c = 1"], [["a|b\n_λ_ 5%", "0.50"]], 1)


def test_markdown_is_aligned_and_escaped():
    assert format_markdown(TABLE, "Caption.").splitlines() == [
        r"| method        |   c = 1 |",
        r"|:--------------|--------:|",
        r"| a\|b \_λ\_ 5% |    0.50 |",
        "",
        "Caption.",
    ]
