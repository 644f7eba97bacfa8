"""Saves small models in the present format, with what they must give. Run it once, when the format number rises."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from samples import MAIN, flows, quick

from oddrow.model.store import FORMAT

folder = Path(__file__).parent / f"format-{FORMAT}"
folder.mkdir()
train, rows, expected = flows(300, attacks=4), flows(12, seed=1, attacks=2), {}
rows[-3, "service"] = "irc"
rows.write_csv(folder / "rows.csv")
for kind in MAIN:
    sizes = {} if kind is MAIN[0] else {"hidden_sizes": (6,)}
    model = quick(kind, anomaly_label=("flood", "leak"), false_alarm_rate=0.05, **sizes)
    model.fit(train.drop("label"), train["label"]).save(folder / f"{kind.__name__}.oddrow")
    expected[kind.__name__] = {
        "scores": model.anomaly_score(rows).round(5).tolist(),
        "verdicts": model.predict(rows).tolist(),
        "blamed": model.explain(rows).to_numpy().argmax(axis=1)[-3:].tolist(),
    }
(folder / "expected.json").write_text(json.dumps(expected) + "\n")
