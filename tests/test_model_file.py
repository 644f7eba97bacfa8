import pickle
from functools import reduce

import numpy as np
import pytest
import safetensors.numpy
from samples import EVERY, flows, quick

from oddrow import InputError, Model, load
from oddrow.model import migrations, saving, soundness, store


@pytest.mark.usefixtures("few_folds")
@pytest.mark.parametrize("kind", EVERY)
def test_a_loaded_model_is_the_saved_one(kind, tmp_path):
    table = flows(600, attacks=10)
    model = quick(kind, anomaly_label=("flood", "leak"), false_alarm_rate=0.05).fit(table.drop("label"), table["label"])
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert type(loaded) is kind
    assert loaded.get_params() == model.get_params()
    assert loaded.reasons(table) == model.reasons(table)
    np.testing.assert_array_equal(loaded.p_value(table), model.p_value(table))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was executed",)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-9],
        lambda content: b"",
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: pickle.dumps(Trap()),
        lambda content: safetensors.numpy.save({"weight": np.ones(3)}),
    ],
)
def test_damaged_files_are_refused(damage, trained, tmp_path):
    (tmp_path / "model").write_bytes(damage((trained / "flows.oddrow").read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "model")


def test_a_newer_format_asks_for_an_upgrade(trained, tmp_path):
    content = (trained / "flows.oddrow").read_bytes().replace(b'format\\": %d' % store.FORMAT, b'format\\": 9')
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(InputError, match=r"format 9.*upgrade"):
        load(tmp_path / "model")


@pytest.fixture
def parts(trained):
    return store.parts_of(store.read(trained / "flows.oddrow"))


def reloaded(parts, tmp_path):
    store.write(tmp_path / "model", parts)
    return Model.load(tmp_path / "model")


def holder_of(parts, path):
    """The dict that has the last step of `path` as a key, and that key."""
    name, *steps, last = path.split(".")
    return reduce(lambda node, step: node[int(step) if step.isdigit() else step], steps, parts[name].content), last


@pytest.mark.parametrize(
    "spoil",
    [lambda array: array[:-1], lambda array: array[:1], lambda array: array[None], lambda array: array * np.nan],
)
def test_every_array_of_a_wrong_shape_or_value_is_refused_even_with_a_right_checksum(spoil, parts, trained, tmp_path):
    arrays = store.read(trained / "flows.oddrow").arrays
    assert len(arrays) > 50
    for path, array in arrays.items():
        if np.array_equal(spoil(array), array):
            continue
        holder, key = holder_of(parts, path)
        holder[key] = spoil(array)
        with pytest.raises(InputError, match="damaged"):
            reloaded(parts, tmp_path)
        holder[key] = array


@pytest.mark.parametrize("path", ["method.typical_score", "scaler.numbers.largest_input", "explainer.lens.farthest"])
def test_a_constant_comes_from_the_file_and_never_from_the_code(path, parts, tmp_path):
    holder, key = holder_of(parts, path)
    holder[key] = 0.25
    reloaded(parts, tmp_path).save(tmp_path / "again")
    assert holder_of(store.parts_of(store.read(tmp_path / "again")), path)[0][key] == 0.25
    del holder[key]
    with pytest.raises(InputError, match="damaged"):
        reloaded(parts, tmp_path)


def test_cells_are_read_by_the_words_in_the_file(parts, tmp_path):
    row = {"service": "http", "packets": 30, "bytes": 12_000, "duration": None, "secure": True}
    spelling = parts["columns"].content["spelling"]
    spelling["blanks"].append("unknown")
    spelling["truths"]["ja"] = 1.0
    model = reloaded(parts, tmp_path)
    assert model.anomaly_score(row | {"duration": "unknown", "secure": "Ja"}) == model.anomaly_score(row)


def test_one_part_is_migrated_step_by_step_while_the_others_stay(parts, trained, tmp_path, monkeypatch):
    monkeypatch.setitem(saving.VERSIONS, "calibration", 3)
    monkeypatch.setitem(migrations.STEPS, ("calibration", 1), lambda old: old | {"rate": 0.1})
    monkeypatch.setitem(migrations.STEPS, ("calibration", 2), lambda old: old | {"rate": 2 * old["rate"]})
    model = Model.load(trained / "flows.oddrow")
    assert model.false_alarm_rate == 0.2
    model.save(tmp_path / "again")
    versions = {name: part.version for name, part in store.parts_of(store.read(tmp_path / "again")).items()}
    assert versions == {name: part.version for name, part in parts.items()} | {"calibration": 3}


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("explainer", {"version": 99}, "version 99 of its explainer part"),
        ("method", {"version": 99}, "version 99 of its detector part"),
        ("method", {"kind": "forest"}, "method 'forest'"),
    ],
)
def test_a_newer_part_or_method_asks_for_an_upgrade(name, change, words, parts, tmp_path):
    with pytest.raises(InputError, match=f"{words}.*upgrade"):
        reloaded(parts | {name: parts[name]._replace(**change)}, tmp_path)


def test_a_newer_role_asks_for_an_upgrade(parts, tmp_path):
    parts["columns"].content["columns"][0]["role"] = "picture"
    with pytest.raises(InputError, match=r"role 'picture'.*upgrade"):
        reloaded(parts, tmp_path)


@pytest.mark.parametrize("name", ["starts", "last_outcomes", "outcome_count"])
def test_a_huge_position_is_refused_before_anything_is_run_with_it(name, parts, tmp_path, monkeypatch):
    """Counting outcomes up to such a position would take gigabytes."""
    monkeypatch.setattr(soundness, "_runs_on_extreme_rows", lambda _: True)
    lens = parts["explainer"].content["lens"]
    lens[name] = lens[name] + 10**9
    with pytest.raises(InputError, match="damaged"):
        reloaded(parts, tmp_path)
