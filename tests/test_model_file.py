import pickle

import numpy as np
import pytest
import safetensors.numpy
from samples import EVERY, flows, quick

from oddrow import InputError, Model, load
from oddrow.model import store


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
    content = (trained / "flows.oddrow").read_bytes().replace(b'format\\": 1', b'format\\": 9')
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(InputError, match=r"format 9.*upgrade"):
        load(tmp_path / "model")


@pytest.mark.parametrize("name", ["features.centre", "method.blend.weight", "explainer.means", "calibration.knots"])
@pytest.mark.parametrize("spoil", [lambda array: array[:-1], lambda array: array * np.nan])
def test_wrong_shapes_and_values_are_refused_even_with_a_right_checksum(name, spoil, trained, tmp_path):
    arrays, facts = store.read(trained / "flows.oddrow")
    flat = store.flatten(arrays)
    store.write(
        tmp_path / "model",
        store.unflatten(flat | {name: spoil(flat[name]) if len(flat[name]) > 1 else np.zeros((9, 9))}),
        facts,
    )
    with pytest.raises(InputError, match="damaged"):
        Model.load(tmp_path / "model")
