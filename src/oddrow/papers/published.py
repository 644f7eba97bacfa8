"""F1 as published. DVAGMM's figures follow from its stated margins over OC-SVM; the rest are from DAGMM's paper."""

_SETS = ("KDDCUP", "Thyroid", "Arrhythmia", "KDDCUP-Rev")
_COMPARISON = {
    "OC-SVM": (0.7954, 0.3887, 0.4581, 0.8316),
    "DSEBM-r": (0.1987, 0.0403, 0.1510, 0.2036),
    "DSEBM-e": (0.7423, 0.1319, 0.4601, 0.2213),
    "DCN": (0.7762, 0.3251, 0.3815, 0.2885),
    "PAE": (0.7336, 0.1971, 0.4403, 0.7826),
    "DAGMM": (0.9369, 0.4782, 0.4983, 0.9380),
    "DVAGMM": (0.8831, 0.4951, 0.5476, 0.8718),
}
_CONTAMINATION = {
    "OC-SVM": (0.6953, 0.5847, 0.5261, 0.4589, 0.1720),
    "DSEBM-e": (0.7065, 0.6827, 0.6289, 0.5758, 0.5360),
    "DCN": (0.7598, 0.7402, 0.7228, 0.7037, 0.6827),
    "DAGMM": (0.9268, 0.9262, 0.9201, 0.8912, 0.8573),
}

# By set, condition and method.
F1 = {
    (name, "clean", method): f1 for method, row in _COMPARISON.items() for name, f1 in zip(_SETS, row, strict=True)
} | {("KDDCUP", f"{c}%", method): f1 for method, row in _CONTAMINATION.items() for c, f1 in enumerate(row, 1)}
