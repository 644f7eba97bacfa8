"""The one list of methods. Model files, `oddrow.load`, `oddrow.baselines` and `--method` all follow it.

Nothing heavy is imported here: --help reads the list, and scoring imports only its model's own method.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from oddrow.methods.base import Recipe


class Method(NamedTuple):
    recipe_path: str
    estimator: str  # the name of its scikit-learn class
    choice: str | None = None  # what `--method` calls it, if the command offers it

    @property
    def recipe(self) -> type[Recipe]:
        return resolve_name(self.recipe_path)


# Model files name their method by these keys.
METHODS = {
    "detector": Method("oddrow.methods.detector.recipe:DetectorRecipe", "Detector", choice="auto"),
    "dvagmm": Method("oddrow.methods.dvagmm:Dvagmm", "DVAGMM", choice="dvagmm"),
    "csvae": Method("oddrow.methods.csvae:ComplementaryVae", "ComplementaryVAE", choice="csvae"),
    "dagmm": Method("oddrow.methods.dagmm:Dagmm", "DAGMM"),
    "dcn": Method("oddrow.methods.dcn:Dcn", "DCN"),
    "dsebm": Method("oddrow.methods.dsebm:Dsebm", "DSEBM"),
    "ocsvm": Method("oddrow.methods.ocsvm:Ocsvm", "OCSVM"),
    "pae": Method("oddrow.methods.pae:Pae", "PAE"),
    "vae": Method("oddrow.methods.csvae:Vae", "VAE"),
}


def choices() -> dict[str, str]:
    """The values of `--method`, each with its method's key."""
    return {method.choice: name for name, method in METHODS.items() if method.choice}
