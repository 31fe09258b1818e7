"""Tables with a row for each subject and stimulus, and the datasets of words."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.builders import LENGTH, response_table, score
from support.readers import LONG, long_table

from harness import InputError
from harness.api import Benchmark, Finding, digest
from harness.report.figures.layers import layer_figures

ENTRY = {key: value for key, value in LONG.items() if key != "protocol"}


def task_of(entry, protocol=None):
    benchmark = Benchmark.model_validate(entry)
    named = {each.name: each for each in benchmark.protocols}
    return benchmark.tasks(named[protocol] if protocol else benchmark.protocols[0])[0]


def task(table, protocol="regression", **options):
    table.to_csv("long.csv", index=False)
    return task_of(ENTRY | options, protocol)


@pytest.mark.parametrize("protocol", ["regression", "blocked-v2"])
def test_the_order_of_rows_and_the_way_of_leaving_out_a_trial_change_nothing(protocol):
    whole = long_table(missing=0)
    lost = (np.arange(len(whole)) % 7 == 3) & (whole.reader != "r0")
    clean = digest(task(whole[~lost], protocol))
    assert digest(task(whole[~lost].sample(frac=1, random_state=1), protocol)) == clean
    assert digest(task(whole.assign(rt=whole.rt.mask(lost)), protocol)) == clean
    assert digest(task(whole.assign(rt=whole.rt.mask(lost)), protocol, order=None)) == clean
    for excluded in ({"missing_values": [-999]}, {"bounds": [1, None]}):
        assert (
            digest(task(whole.assign(rt=whole.rt.mask(lost, -999)), protocol, **excluded)) == clean
        )


def test_bounds_come_before_the_logarithm_and_are_counted():
    table = long_table().assign(rt=lambda t: t.rt.mask(t.index == 20, 0))
    found = task(table, log=True, bounds=[250, 400])
    kept = table[table.rt.between(250, 400) & (table.place > 2)]
    assert found.trials.values["rt"] == pytest.approx(np.log(kept.rt))
    outside = (~table.rt.between(250, 400)).sum()
    assert f"{outside} of {len(table)} responses lie outside 250 to 400" in found.notes[0]


def test_only_columns_that_describe_the_word_can_be_controls():
    table = long_table().assign(age=lambda t: t.reader.str[1].astype(int))
    annotations = task(table).stimuli.annotations
    assert set(annotations) == {"story", "place", "hint"}
    assert annotations["hint"] == table[table.reader == "r0"].hint.tolist()


def changed(row, **cells):
    def change(table):
        table = table.astype(object)
        table.loc[row, list(cells)] = list(cells.values())
        return table

    return change


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda t: pd.concat([t[:9], t[4:5], t[9:]]),
            {},
            r"line 11: .* second row of reader 'r0'.* line 6\.",
        ),
        (changed(1, word="Oops"), {}, "line 3: 'Oops' stands where line 2 has"),
        (changed(5, place="NA"), {}, "line 7: 'place' is missing"),
        (changed(5, place="third"), {}, "line 7: 'place' has 'third'"),
        (changed(5, reader=""), {}, "line 7: 'reader' is empty"),
        (changed(5, rt=0), {"log": True}, "line 7: 'rt' is 0, which has no logarithm"),
        (lambda t: t, {"bounds": [0.1, 3]}, "in the file's own units"),
        (lambda t: t, {"subject": None}, "line 3: .* name their column under `subject`"),
        (lambda t: t.assign(place=t.index), {"subject": None}, "subjects under `subject`"),
        (lambda t: t.drop(index=5), {"order": None}, "different numbers of rows.*`order`"),
        (lambda t: t[::-1].sample(frac=1, random_state=0), {"order": None}, "under `order`"),
        (lambda t: t, {"group": None}, "Name that `group` too"),
    ],
)
def test_faults_name_the_file_and_the_line(change, options, message):
    with pytest.raises(InputError, match=message):
        task(change(long_table(missing=0)), **options)


@pytest.mark.parametrize("place", [1, 5])
def test_a_word_that_no_row_has_is_flagged(place):
    table = long_table()
    assert not any(isinstance(note, Finding) for note in task(table).notes)
    notes = task(table[(table.story != "s03") | (table.place != place)]).notes
    assert [note.label for note in notes if isinstance(note, Finding)] == ["missing words"]


def test_a_code_in_one_trial_is_flagged_though_the_mean_would_hide_it(run):
    changed(30, rt=99999)(long_table(readers=6)).to_csv("long.csv", index=False)
    [cell] = run([LENGTH], [LONG]).cells
    assert any("'rt' has 99999 at line 32 of long.csv" in note for note in cell.record.notes)


def test_brain_responses_in_long_form_score_as_each_subject_does_alone(run):
    people = {name: response_table(seed=0) for name in ("ann", "bo")}
    people["bo"]["roi_a"] = people["bo"].roi_a + people["bo"].roi_b
    people["bo"].loc[[3, 17, 30], ["roi_a", "roi_b"]] = np.nan
    shared = {"use": "table", "responses": "roi_*", "group": "passage", "folds": 3, "controls": []}
    entries = [shared | {"name": name, "path": f"{name}.csv"} for name in people]
    for name, table in people.items():
        table.to_csv(f"{name}.csv", index=False)
    long = pd.concat(t.assign(who=name, n=t.index).dropna() for name, t in people.items())
    long.sample(frac=1, random_state=0).to_csv("long.csv", index=False)
    entries.append(shared | {"path": "long.csv", "subject": "who", "order": "n"})
    results = run([LENGTH], entries)
    for name in people:
        found = score(results, benchmark="table", target=f"subject:{name}")
        assert found == pytest.approx(score(results, benchmark=name), abs=1e-6)


def test_frank2015_has_each_word_in_its_sentence(real_data):
    path = real_data("frank2015/all_measures.csv")
    found = task_of({"use": "frank2015", "path": path})
    table = pd.read_csv(path).query("context_length > 1")
    table.index = table.sent_id.astype(str) + "." + table.context_length.astype(str)
    assert (len(found.rows), len(found.stimuli.documents), found.sources[0].official) == (
        1521,
        205,
        True,
    )
    assert found.targets.values == pytest.approx(
        table.loc[list(found.rows), found.targets.ids].values
    )
    assert not found.protocol.aggregation.overall


def test_maze_times_land_on_their_words(real_data):
    """The file's own word frequencies, which placing does not use, must be one for each word."""
    folder = real_data("naturalstories_maze")
    found = task_of({"use": "naturalstories_maze", "path": folder})
    table = pd.read_csv(folder / "boyce_2023.tsv", sep="\t")
    table = table.loc[[int(place.split()[1]) - 2 for place in found.trials.places]]
    words = found.features(np.array(found.stimuli.texts))[found.trials.rows]
    assert len(table) > 56_000 and all(source.official for source in found.sources)
    assert table.groupby(words).unigramsurp.nunique().max() == 1
    assert found.trials.values["log_time"] == pytest.approx(np.log(table.rt))


@pytest.mark.figures
@pytest.mark.heavy
def test_a_regression_draws_its_gains_and_keeps_surprisal_off_the_layer_curves(run, tiny):
    table = long_table()
    table.assign(other=table.rt % 7).to_csv("long.csv", index=False)
    causal = {"name": "causal", "use": "hf", "checkpoint": tiny(), "layers": [0, 2]}
    masked = causal | {"name": "masked", "checkpoint": tiny("bert")}
    one = LONG | {"name": "one", "folds": {"count": 3, "inner": 2}}
    models = [causal, causal | {"name": "untrained", "init": "untrained"}, masked]
    results = run(models, [one, one | {"name": "two", "responses": ["rt", "other"]}])
    drawn = {file.stem for file in Path("out/figures").glob("*.png")}
    assert {"one.added", "two.added", "one.layers", "two.layers", "one.gain"} <= drawn
    [layers] = layer_figures(results, "one")
    assert layers.figure.axes[0].lines[0].get_xdata().tolist() == [0, 2]
