"""An input of each kind for the benchmark, at any size. Each returns the arguments of `init`."""

import numpy as np
import pandas as pd

from support import logs


def _noisy(classes, each, shape, rng):
    labels = np.arange(classes).repeat(each)
    return rng.normal(size=(classes, *shape))[labels] + 3 * rng.normal(
        size=(len(labels), *shape)
    ), labels


def pairs(folder, scale):
    """Grey images of six classes, every two of which are a task."""
    values, labels = _noisy(6, 50 * scale, (16, 16), np.random.default_rng(1))
    images = (128 + 20 * values).clip(0, 255).astype(np.uint8)
    np.savez(folder / "shapes.npz", images=images, labels=labels)
    return ["shapes.npz"]


def class_orders(folder, scale):
    """Vectors of thirty classes."""
    values, labels = _noisy(30, 25 * scale, (96,), np.random.default_rng(2))
    np.savez(folder / "vectors.npz", x=values.astype(np.float32), y=labels)
    return ["vectors.npz", "--set", "kind=vectors"]


def domains(folder, scale):
    """A table of four classes at five sites, each of which shifts the values."""
    rng = np.random.default_rng(3)
    values, labels = _noisy(4, 150 * scale, (32,), rng)
    sites = rng.integers(5, size=len(labels))
    table = pd.DataFrame(values + 2 * rng.normal(size=(5, 32))[sites]).round(3).add_prefix("x")
    table.assign(label=labels, site=[f"site{n}" for n in sites]).to_csv(
        folder / "sites.csv", index=False
    )
    return ["sites.csv", "--set", "columns={domain: site}", "tasks={domains: true}"]


def text(folder, scale):
    """Sentences on six topics, which a pretrained encoder turns into vectors."""
    rng = np.random.default_rng(4)
    topics = [
        "bank loan money rate price",
        "goal match team score league",
        "virus nurse cough dose clinic",
        "star orbit moon rocket comet",
        "bread oven salt soup spoon",
        "song drum choir tune piano",
    ]
    everything = " ".join(topics).split()
    rows = [
        (" ".join([*rng.choice(topic.split(), 2), *rng.choice(everything, 10)]), topic.split()[0])
        for topic in topics
        for _ in range(50 * scale)
    ]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(folder / "notes.csv", index=False)
    return ["notes.csv"]


def imported(folder, scale):
    """PyCIL's logs of four methods, each on twelve orders for each unit of `scale`."""
    rng = np.random.default_rng(5)
    for seed in range(12 * scale):
        tasks = rng.permutation(100).reshape(10, 10).tolist()
        for number, method in enumerate(["icarl", "wa", "der", "foster"]):
            matrix = logs.accuracies(tasks, number, 0.9 - number / 50)
            (path := folder / "logs" / method / f"{seed}.log").parent.mkdir(
                parents=True, exist_ok=True
            )
            path.write_text(logs.pycil(tasks, matrix, seed, model_name=method))
    return ["logs"]


KINDS = {
    "pairs": pairs,
    "orders": class_orders,
    "domains": domains,
    "text": text,
    "imported": imported,
}
