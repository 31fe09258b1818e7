"""What `harness validate` says of the data before anything is scored."""

import pytest
from support.builders import LENGTH, response_table


@pytest.mark.parametrize("passages", [5, 6])
def test_too_few_groups_are_named_before_the_run(command, suite_file, passages):
    response_table().assign(passage=lambda t: t.index * passages // len(t)).to_csv("mine.csv")
    table = {"use": "table", "path": "mine.csv", "responses": "roi_a", "group": "passage"}
    status, printed, _ = command("validate", suite_file([LENGTH], [table]))
    assert status == 0 and printed.endswith("is valid: 1 cell.\n")
    assert f"48 rows in {passages} groups, 1 target, {passages} folds." in printed
    warning = f"only {passages} held-out groups, no test will tell models apart"
    assert (warning in printed, "at least 6" in printed) == (passages == 5,) * 2
