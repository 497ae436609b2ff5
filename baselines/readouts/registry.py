"""The readouts that can be asked for by name."""

from compbench.baselines.companions.retrieval.readout import Retrieval
from compbench.baselines.companions.slot_contrast.router import slot_head
from compbench.baselines.readouts.probes import AttentionProbe, AxisProbes, Bilinear, FlatMlp
from compbench.baselines.readouts.so_opf import Dense, SoOpf
from compbench.baselines.readouts.standard import ABLATIONS, SINGLE_IMAGE_CONTROLS, STANDARD
from compbench.baselines.readouts.task import Readout
from compbench.baselines.readouts.training import Trained
from compbench.utils.errors import CompbenchError, unknown_name
from compbench.utils.plugins import import_object, is_import_path

_BUILT_IN: tuple[Readout, ...] = (
    STANDARD,
    *ABLATIONS,
    *SINGLE_IMAGE_CONTROLS,
    Trained("so-opf", SoOpf),
    Trained("so-opf-learned", SoOpf, "learned"),
    Trained("so-opf-learned-cold", SoOpf, "learned-cold"),
    Trained("so-opf-identity", SoOpf, "identity"),
    Trained("so-opf-enhanced", SoOpf, "learned", enhanced=True),
    Trained("dense", Dense),
    Trained("dense-enhanced", Dense, "learned", enhanced=True),
    Trained("bilinear", Bilinear),
    Trained("mlp", FlatMlp),
    Trained("attention", AttentionProbe),
    Trained("linear", AxisProbes),
    Trained("slot-contrast", slot_head),
    Retrieval(),
)
READOUTS = {readout.name: readout for readout in _BUILT_IN}


def load_readout(readout: str | Readout) -> Readout:
    """A built-in name, `module:attribute` for a class or an instance, or an instance."""
    if isinstance(readout, str) and not is_import_path(readout):
        if readout not in READOUTS:
            raise CompbenchError(f"{unknown_name('readout', readout, READOUTS)}, or module:attribute.")
        return READOUTS[readout]
    found = import_object(readout) if isinstance(readout, str) else readout
    instance: Readout = found() if isinstance(found, type) else found
    declared = getattr(instance, "supervision", None) in ("axis labels", "flat labels")
    if not (declared and hasattr(instance, "name") and hasattr(instance, "predict")):
        raise CompbenchError(
            f'the readout {readout} needs `name`, `predict(tasks)`, and `supervision`: "axis labels" or "flat labels".'
        )
    return instance
