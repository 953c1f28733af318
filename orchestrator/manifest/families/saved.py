"""The variants of a kernel whose functions `orchestrate record` saved whole: one for each file in its folder."""

import glob
import os

from ...base.roots import UnsetVariableError
from ...model.values import Scalar
from ...tracking.inputs import Observer
from ..paths import path_at
from ..text.nodes import Node, Problems
from .variants import Axis, Matrices

SAVED = "saved"  # This parameter has the file's name, without its suffix.


def saved_matrices(folder: Node, observer: Observer, problems: Problems) -> Matrices:
    matrices = Matrices(problems)
    if not isinstance(folder.value, Scalar):  # Validation says so.
        return matrices
    try:
        files = observer.glob(f"{glob.escape(path_at(folder, observer))}/*.json")
    except UnsetVariableError as error:
        problems.add(folder, str(error))
        return matrices
    if not files:
        problems.add(folder, "this is no folder with saved functions; restore it, or remove the kernel")
    names = [os.path.basename(each).removesuffix(".json") for each in files]
    matrices.products.append([Axis(len(names), [{SAVED: Scalar(name, name)} for name in names])])
    return matrices
