# Every rule that runs a script is made from this one. Its `shell` must never change: Snakemake
# would run every stored study again. With `script`, it would do so on a mere checkout or reinstall.
rule job:
    log:
        path("log", job="<job>"),
    benchmark:
        path("benchmark", job="<job>")
    pathvars:
        job="job",
    conda:
        str(HOME / "envs" / "environment.yaml")
    resources:
        mem_mb=1000,
    shell:
        "printf '%s\\n' {params.files:q} {params.settings:q} | {params.script:q} 2> {log:q}"
