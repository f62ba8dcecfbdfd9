"""A study that was run a setting at a time is published whole."""

import json
import shutil

import pandas as pd

from forgetscope.analysis.hardness import CELL
from forgetscope.reproduction.publish import STUDY, publish
from forgetscope.tables import read_table, write_table
from helpers import ROOT

STORED = ROOT / "tests/stored/tables-format-1"


def run_and_publish(results, setting, error_scale=1):
    """As if in a new folder, with the stored study's one setting under this name."""
    shutil.rmtree(folder := results / STUDY, ignore_errors=True)
    shutil.copytree(STORED, folder)
    (folder / "runs/tiny").rename(folder / "runs" / setting)
    record = folder / "study.json"
    record.write_text(record.read_text().replace('"tiny"', f'"{setting}"'))
    measures, curves = (
        read_table(folder / name).assign(setting=setting) for name in ("measures.csv", "curves.csv")
    )
    measures["final_error"] *= error_scale
    write_table(measures, folder / "measures.csv")
    write_table(curves, folder / "curves.csv")
    (folder / "figures").mkdir()
    write_table(curves[:1], folder / f"figures/figure2-{setting}.csv")

    (results / "published").mkdir(exist_ok=True)
    (results / "published/checks.yaml").write_text("studies: {}")
    publish(results)


def test_earlier_cells_are_kept_and_those_run_again_are_replaced(tmp_path):
    run_and_publish(tmp_path, "wide-10", error_scale=2)
    run_and_publish(tmp_path, "wide-9")
    run_and_publish(tmp_path, "wide-10", error_scale=0.5)
    folder, scales = tmp_path / "published", {"wide-9": 1, "wide-10": 0.5}

    cells = json.loads((folder / "study.json").read_text())["settings"]["cells"]
    assert [cell["setting"] for cell in cells] == list(scales)
    stored = read_table(STORED / "hardness.csv")["final_error"]
    expected = pd.concat([stored * scale for scale in scales.values()], ignore_index=True)
    found = read_table(folder / "hardness.csv")["final_error"]
    pd.testing.assert_series_equal(found, expected, rtol=1e-4)

    stored = read_table(STORED / "correlations.csv")
    for _, own in read_table(folder / "correlations.csv").groupby(CELL):
        both = stored.merge(own, on=["set", "property", "measure"], validate="one_to_one")
        assert len(both) == len(stored)
        pd.testing.assert_series_equal(both["r_x"], both["r_y"], atol=1e-3, check_names=False)
    drawn = read_table(folder / "curves.csv")[["setting", "sequence"]].drop_duplicates()
    assert list(drawn["setting"]) == list(scales)
