# How a script is run, when it runs again, and what it asks a cluster for.

from forgetscope.checkpoints import SUFFIX
from forgetscope.data.dataset import Outline
from forgetscope.planning import demands
from forgetscope.planning.stamps import set_stamp
from forgetscope.storage import canonical, digest

# How every script is run. Snakemake's `script` would rerun on a mere checkout or reinstall.
RUN = "printf '%s\\n' {params.files:q} {params.settings:q} | {params.script:q} 2> {log:q}"


class Job:
    """The script's arguments are the named files, `settings` and `context`.

    A change of `settings` or of the stage's revision reruns the job. A change of `context` does
    not, nor does a new interpreter: Snakemake ignores params whose function takes the files.
    `gathers` gives inputs whose very list depends on the config. Jobs that make the same files
    share a `name`, and so their provenance.
    """

    def __init__(
        self, script, stage, settings=lambda w: {}, context=lambda w: {}, gathers=None, name=None
    ):
        self.script, self.stage, self.settings, self.context = script, stage, settings, context
        self.gathers, self.name = gathers, name or script
        self.revision = (PLAN.revisions if PLAN else REVISIONS)[stage]
        self.params = {"script": self._command, "files": self._files, "settings": self._tracked}

    def stamp(self, wildcards):
        stamp = f"{CACHE}/stamps/{CONFIG.study}/{self._name(wildcards)}.stamp"
        if workflow.is_main_process:
            with plain_errors():
                set_stamp(on_disk(stamp), self._provenance(wildcards), self._asked(wildcards))
            # Snakemake may have listed the stamp's folder already, and would not look again.
            workflow.iocache.exists_local[str(on_disk(stamp))] = True
        return stamp

    def _name(self, wildcards):
        return Path(self.name, *(f"{key}={value}" for key, value in wildcards.items() if value))

    def _provenance(self, wildcards):
        return on_disk(f"{OUT}/provenance/{self._name(wildcards)}.json")

    def _command(self, wildcards, output):
        in_conda = any(m.name == "CONDA" for m in workflow.deployment_settings.deployment_method)
        script = HOME / "workflow_scripts" / f"{self.script}.py"
        return ["python" if in_conda else sys.executable, str(script)]

    def _files(self, wildcards, input, output):
        return canonical(
            CONFIG.model_dump(include={"device", "checkpoint_seconds"})
            | {"inputs": dict(input.items()), "outputs": dict(output.items())}
            | {"context": self.context(wildcards), "provenance": self._provenance(wildcards)}
            | {"checkpoint": output[0] + SUFFIX}
        )

    def _tracked(self, wildcards):
        return canonical({"stage": self.stage} | self._asked(wildcards))

    def _asked(self, wildcards):
        gathered = digest(self.gathers(wildcards)) if self.gathers else None
        return {
            "revision": self.revision,
            "settings": self.settings(wildcards),
            "gathered": gathered,
        }


def outline(dataset):
    """Snakemake asks for a job's resources again once its inputs are there."""
    try:
        return Outline.load(on_disk(f"{OUT}/{dataset}/images.npz"))
    except Exception:
        return demands.UNKNOWN_DATASET


def resources_for(demand):
    return {
        "gpu": int(CONFIG.device != "cpu"),
        "mem_mb": lambda wildcards, attempt: demand(wildcards).megabytes(CONFIG, attempt),
        "runtime": lambda wildcards, attempt: demand(wildcards).minutes(CONFIG, attempt),
    }


def probe_demand(wildcards):
    return demands.of_probe({name: outline(name) for name in PLAN.study.datasets}, **PLAN.probe())


def embedding_demand(w):
    settings = PLAN.embedding(w.dataset, w.variant)
    return demands.of_embedding(outline(w.dataset), PLAN.study.probe.image_size, settings)


def training_demand(w):
    cell = PLAN.cell_of(w)
    data, length = outline(cell.dataset), PLAN.study.datasets[cell.dataset].sequences.length
    fits = {"solo": 1, "validation_solo": 1, "validation_pairs": data.task_count}.get(w.set, length)
    sequences = PLAN.block_size(cell, w.set) or data.task_count
    return demands.of_training(data, cell.recipe, sequences, fits)
