"""The built-in readouts, by name."""

from compbench.baselines.companions.retrieval.readout import Retrieval
from compbench.baselines.companions.slot_contrast.router import slot_contrast_head
from compbench.baselines.readouts.paper.probes import AttentionProbe, AxisProbes, Bilinear, FlatMlp
from compbench.baselines.readouts.paper.so_opf import Dense, SoOpf
from compbench.baselines.readouts.standard.readout import ABLATIONS, SINGLE_IMAGE_CONTROLS, STANDARD
from compbench.baselines.readouts.task import Readout
from compbench.baselines.readouts.training import TrainedReadout
from compbench.utils.errors import CompbenchError, unknown_name_message
from compbench.utils.plugins import import_object, is_import_path

_BUILT_IN: tuple[Readout, ...] = (
    STANDARD,
    *ABLATIONS,
    *SINGLE_IMAGE_CONTROLS,
    TrainedReadout("so-opf", SoOpf),
    TrainedReadout("so-opf-learned", SoOpf, "learned"),
    TrainedReadout("so-opf-learned-cold", SoOpf, "learned-cold"),
    TrainedReadout("so-opf-identity", SoOpf, "identity"),
    TrainedReadout("so-opf-enhanced", SoOpf, "learned", enhanced=True),
    TrainedReadout("dense", Dense),
    TrainedReadout("dense-enhanced", Dense, "learned", enhanced=True),
    TrainedReadout("bilinear", Bilinear),
    TrainedReadout("mlp", FlatMlp),
    TrainedReadout("attention", AttentionProbe),
    TrainedReadout("linear", AxisProbes),
    TrainedReadout("slot-contrast", slot_contrast_head),
    Retrieval(),
)
READOUTS = {readout.name: readout for readout in _BUILT_IN}


def load_readout(readout: str | Readout) -> Readout:
    """Return a readout from its built-in name, from `module:attribute` for a class or an instance, or as it is."""
    if isinstance(readout, str) and not is_import_path(readout):
        if readout not in READOUTS:
            raise CompbenchError(f"{unknown_name_message('readout', readout, READOUTS)}, or module:attribute.")
        return READOUTS[readout]
    loaded = import_object(readout) if isinstance(readout, str) else readout
    instance: Readout = loaded() if isinstance(loaded, type) else loaded
    has_supervision = getattr(instance, "supervision", None) in ("axis labels", "flat labels")
    if not (has_supervision and hasattr(instance, "name") and hasattr(instance, "predict")):
        raise CompbenchError(
            f"the readout {readout} needs `name`, `predict(tasks)` and `supervision`, "
            'which must be "axis labels" or "flat labels".'
        )
    return instance
