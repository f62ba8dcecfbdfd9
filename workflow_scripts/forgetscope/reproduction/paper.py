"""What others reported: Nguyen et al. 2019, unless another source is named."""

import pandas as pd

from forgetscope.analysis.hardness import CELL
from forgetscope.report.table1 import PANELS

# Pearson's r in each panel of Table 1.
TABLE1 = pd.DataFrame(
    [
        ("mnist-20", "si", 0.36, 0.07, 0.05),
        ("mnist-20", "vcl", 0.21, 0.05, -0.21),
        ("mnist-20", "coreset_vcl", 0.37, 0.18, -0.16),
        ("mnist-50", "si", 0.22, 0.05, -0.04),
        ("mnist-50", "vcl", 0.17, 0.01, -0.20),
        ("mnist-50", "coreset_vcl", 0.41, 0.12, -0.26),
        ("mnist-256x2", "si", 0.24, -0.01, -0.07),
        ("mnist-256x2", "vcl", 0.05, 0.04, 0.03),
        ("mnist-256x2", "coreset_vcl", 0.28, 0.09, -0.08),
        ("cifar10", "si", 0.86, 0.30, -0.25),
        ("cifar10", "vcl", 0.69, 0.21, -0.17),
    ],
    columns=[*CELL, *(panel.title for panel in PANELS)],
).set_index(CELL)

FIGURE2_HETEROGENEITY = {"2v9 0v4 3v9 4v8 1v2": 0.091, "1v2 2v9 3v9 0v4 4v8": 0.068}
FIGURE3_COMPLEXITY = {
    "0v1 2v5 3v5 2v3 2v6": 0.48,
    "0v1 1v8 1v3 1v5 7v8": 0.35,
    "0v1 2v3 4v5 6v7 8v9": 0.41,
}

# Mean final accuracy (%). SI's is from ContinualAI's baselines up to its authors' notebook; the
# others are read off the plot of Nguyen, Li, Bui and Turner 2018.
SPLIT_MNIST = {"si": (97, 99), "vcl": (95.5,), "coreset_vcl": (96.9,), "k-center": (98.4,)}
