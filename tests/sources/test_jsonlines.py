import json

from helpers import dropped, read, refusal, totals


def test_json_lines_with_nesting_mixed_types_and_a_broken_line(write):
    records = [
        {"customer": {"id": 12345678901234567890}, "date": "2024-01-02", "amount": 1},
        {"customer": {"id": "12345678901234567890"}, "date": "2024-01-03", "amount": "2.5"},
        {"customer": None, "date": "2024-01-03", "amount": 4},
    ]
    path = write("\n".join(map(json.dumps, records)) + "\n\n{oops\n", "log.json")
    assert totals(path) == {"12345678901234567890": (0, 2, 3.5, 2)}
    assert dropped(read(path)) == {"malformed_row": (1, 0), "missing_customer": (1, 4)}


def test_blank_lines_in_json_keep_positions(write):
    good, bad = (
        f'{{"customer": "a", "date": "{day}", "amount": 1}}\n' for day in ("2024-01-02", "x")
    )
    path = write(good * 9 + "\n\n" + bad, "log.jsonl")
    assert totals(path) == {"a": (0, 1, 9, 9)}
    assert list(read(path).rejected.position) == [12]


def test_a_comment_above_json_lines_is_a_rejected_row(write):
    row = '{"customer": "a", "date": "2024-01-02", "amount": 1}\n'
    assert list(read(write("# exported today\n" + row * 9)).rejected.position) == [1]
    assert "jq" in refusal(write(f"[{row.strip()}, {row.strip()}]"))
    assert totals(write("#,customer,date,amount\n{A1},a,2024-01-02,1")) == {"a": (0, 1, 1, 1)}


def test_a_true_or_false_field_reads_the_same_on_regular_and_irregular_lines(write):
    row = {"customer": "a", "date": "2024-01-02", "amount": 1}
    lines = "".join(json.dumps(row | {"cancelled": each}) + "\n" for each in (True, False, None))
    for ending in ("", "{oops\n"):
        assert totals(write(lines + ending, "log.jsonl")) == {"a": (0, 1, 2, 2)}
