"""`texts` and `fit_on`."""

import numpy as np
import pandas as pd
import pytest
from support.builders import ARRAYS_PLUGIN, LENGTH, response_table, score, sentences

import harness
from harness import InputError

TABLE = {"use": "table", "path": "t.csv", "responses": "roi_*", "group": "passage", "id": "id"}
TABLE |= {"controls": [], "folds": {"count": 3, "inner": 2}}


@pytest.fixture
def table():
    table = response_table().assign(id=[f"i{row}" for row in range(48)])
    table.to_csv("t.csv", index=False)
    return table


def test_replaced_texts_score_as_a_table_that_has_them(run, tiny, table):
    changed = table.assign(text=sentences(48, seed=5))
    changed.to_csv("changed.csv", index=False)
    changed[["id", "text"]].sample(frac=1, random_state=0).to_csv("new.csv", index=False)
    model = {"use": "hf", "checkpoint": tiny()}
    results = run([model, model | {"name": "new", "texts": "new.csv"}], [TABLE])
    direct = run([model], [TABLE | {"path": "changed.csv"}], out="direct")
    assert score(results, model="new") == pytest.approx(score(direct), abs=1e-9)
    assert score(results, model="new") != score(results, model="hf")
    difference = results.compare("hf", "new").query("target == 'all' and metric == 'r'")
    assert difference["difference"].item() == pytest.approx(
        score(results, model="hf") - score(direct)
    )


def test_controls_keep_the_text_that_people_read(run, table):
    table.assign(text="same words").to_csv("new.csv", index=False)
    models = [LENGTH, LENGTH | {"name": "new", "texts": "new.csv"}]
    results = run(models, [TABLE | {"controls": ["char_count"]}])
    where = {"target": "roi_a", "metric": "r2_controls"}
    assert score(results, model="new", **where) == score(results, model="length", **where) > 0.3
    assert score(results, model="new", target="roi_a") == 0


def test_missing_and_repeated_ids_are_named(table):
    model = LENGTH | {"texts": {"path": "new.csv"}}
    pd.DataFrame({"id": ["i0"], "text": ["one"]}).to_csv("new.csv", index=False)
    with pytest.raises(InputError, match="lacks 47 of the 48 items: i1, i2"):
        harness.activations(model, TABLE)
    found = harness.activations(LENGTH | {"texts": {"path": "new.csv", "missing": "keep"}}, TABLE)
    assert found["text_read"].values.tolist() == ["one", *table["text"][1:]]
    pd.concat([table, table[3:4]]).to_csv("new.csv", index=False)
    with pytest.raises(InputError, match="'i3' is repeated"):
        harness.activations(model, TABLE)


def test_fit_on_keeps_the_other_entrys_readout(run):
    random = np.random.default_rng(0)
    x = random.normal(size=(1, 48, 3))
    np.save("y.npy", x[0] + random.normal(size=(48, 3)))
    np.save("x.npy", x)
    np.save("negated.npy", -x)
    base = {"name": "base", "use": "layers", "path": "x.npy"}
    negated = base | {"name": "refitted", "path": "negated.npy"}
    models = [
        base,
        negated,
        *(m | {"name": f"{m['name']}!", "fit_on": "base"} for m in (base, negated)),
    ]
    results = run(models, [{"use": "responses", "path": "y.npy"}], plugins=[ARRAYS_PLUGIN])
    r = score(results, model="base")
    found = [score(results, model=name) for name in ("refitted", "base!", "refitted!")]
    assert r > 0.5 and found == pytest.approx([r, r, -r], abs=1e-6)


def test_fit_on_needs_a_known_entry_with_the_same_units(run, table):
    other = {"name": "other", "use": "features", "features": ["word_count"]}
    with pytest.raises(InputError, match=r"no model 'lenght'.*length"):
        run([LENGTH, other | {"fit_on": "lenght"}], [TABLE])
    wide = [{"name": f"w{n}", "use": "random_embedding", "width": n} for n in (2, 3)]
    with pytest.raises(InputError, match="'w2' has 2 units in layer 0, but this entry has 3"):
        run([wide[0], wide[1] | {"fit_on": "w2"}], [TABLE])
