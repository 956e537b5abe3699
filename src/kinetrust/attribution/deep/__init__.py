"""Deep SHAP on operators, and expected gradients where an operator has no rule."""

from kinetrust.runtime.extras import require

require("nets", "Deep SHAP", "torch")
