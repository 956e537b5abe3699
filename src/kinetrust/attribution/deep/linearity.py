"""Makes sure that whatever passed without a rule is linear, and so needs none."""

import re

from torch import Tensor

from kinetrust.runtime.errors import NoRuleError
from kinetrust.runtime.text import words

_LINEAR = re.compile(
    "_Elementwise|_Relu|_Softmax|_RmsNorm|_Product|_Bilinear|_MatrixProduct|_SparseProduct|"
    "AccumulateGrad|CopySlices|CopyBackwards|Add|Sub|Rsub|Neg|Sum|Mean|Cumsum|Clone|ToCopy|Alias|"
    "(Unsafe)?View|ReshapeAlias|AsStrided|T|Transpose|Permute|Expand|Repeat|Squeeze|Unsqueeze|"
    "Slice|Select|Index|IndexSelect|IndexPut|IndexAdd|Gather|Cat|Stack|Unbind|"
    "(Unsafe)?Split(WithSizes)?|Flip|Roll|Unfold|Im2Col|Col2Im|Diagonal|Tril|Triu|Where|"
    r"MaskedFill|Fill|Zero|ConstantPadNd|Re(flec|plica)tionPad\dD|(Adaptive)?AvgPool\dD|"
    r"Upsample\w+|Pixel(Un)?[Ss]huffle|(Native|Cudnn)BatchNorm"
)
# Linear in each of these arguments, while the others are constant.
_FACTORS = {
    **dict.fromkeys(["Mul", "Mm", "Bmm", "Mv", "Dot", "Convolution"], (0, 1)),
    **dict.fromkeys(["Addmm", "Addmv", "Baddbmm", "Addcmul"], (1, 2)),
}


def check_linear(output: Tensor) -> None:
    """Walk the graph that autograd recorded, which holds every step from the input."""
    waiting, seen = [output.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is None or node in seen:
            continue
        seen.add(node)
        name = re.sub(r"Backward\d*$", "", type(node).__name__)
        sources = [source for source, _ in node.next_functions]
        if name in _FACTORS:
            is_linear = sum(sources[i] is not None for i in _FACTORS[name] if i < len(sources)) < 2
        elif name == "Div":
            is_linear = not any(sources[1:]) and not getattr(node, "_saved_rounding_mode", None)
        else:
            # Without running statistics, batch normalisation divides by its own input's spread.
            is_linear = bool(_LINEAR.fullmatch(name)) and not getattr(node, "_saved_training", 0)
        if not is_linear:
            raise NoRuleError(f"`{'_'.join(words(name))}`")
        waiting += sources
