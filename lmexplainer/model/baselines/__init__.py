"""The other systems of Tables 1 and 2, and a control, reimplemented as readers of our element-graphs.

Their papers condition on a statement vector s. Here that is the context node's first state.
docs/baselines.md lists every departure from the originals.
"""

from .counter import SoftCounter
from .gconattn import GconAttn
from .greaselm import GreaseLM
from .kagnet import KagNet
from .mhgrn import MHGRN
from .qagnn import QAGNN
from .rgcn import RGCN
from .rn import RelationNetwork

READERS = {
    "rn": RelationNetwork,
    "rgcn": RGCN,
    "gconattn": GconAttn,
    "kagnet": KagNet,
    "mhgrn": MHGRN,
    "qagnn": QAGNN,
    "greaselm": GreaseLM,
    "counter": SoftCounter,
}
