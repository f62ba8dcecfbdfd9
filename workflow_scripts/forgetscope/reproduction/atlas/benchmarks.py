"""The atlas's studies, by the question that each answers. docs/findings/atlas-plan.md has why."""

from typing import NamedTuple


class Benchmark(NamedTuple):
    title: str
    chance: float  # the accuracy of a model that guesses
    labels: str = ""  # the file of its `custom` orders, each of which begins with a label
    scale: str = ""  # for a figure, which must say how small the benchmark is


OF_CLAIMS = "atlas-mnist", "atlas-fashion", "atlas-banking77", "atlas-cifar100"
OF_SPREAD = {
    "atlas-resnet": Benchmark("CIFAR-10, reduced ResNet-18", 1 / 10, scale="200 images a class"),
    "atlas-vit": Benchmark("CIFAR-100, ViT-tiny", 1 / 100, scale="20 images a class"),
    "atlas-domains": Benchmark("PACS, ViT-tiny with LoRA", 1 / 7, scale="50 images a class"),
    "atlas-language": Benchmark(
        "Four text tasks, T5-small with LoRA",
        (1 / 4 + 1 / 2 + 1 / 2 + 1 / 3) / 4,
        scale="128 texts a task",
    ),
}
OF_PROPERTIES = {"atlas-complexity": Benchmark("Pairs of CIFAR-10", 1 / 2)}
OF_CHOSEN_ORDERS = {
    "atlas-stand-in": Benchmark("A linear head", 1 / 100),
    "atlas-masana": Benchmark("Masana et al.", 1 / 100, "authors/masana.csv"),
    "atlas-edge": Benchmark("EDGE", 1 / 100, "authors/edge.csv"),
}
OF_RULES = {"atlas-hiratani": Benchmark("Li and Hiratani", 1 / 2, "authors/{dataset}.csv")}
WITH_RUNS = OF_SPREAD | OF_PROPERTIES | OF_CHOSEN_ORDERS | OF_RULES

TABLES = {
    **dict.fromkeys(OF_CLAIMS, ("tuning", "leaderboard", "claims_by_cell", "design")),
    **dict.fromkeys(OF_SPREAD, ("tuning", "leaderboard", "variance", "differences")),
    **dict.fromkeys(OF_PROPERTIES, ("tuning", "correlations")),
    **dict.fromkeys(OF_CHOSEN_ORDERS | OF_RULES, ("tuning",)),
}
PROPERTIES = "total_complexity", "sequential_heterogeneity"
MEASURES = "final_error", "forgetting"
RULES = {"periphery to core": "core to periphery", "longest path": "shortest path"}
WITH_RANDOM_ORDERS = "atlas-vit"  # for a costly setting that trains none in its own study
