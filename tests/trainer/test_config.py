import pytest

from imcat.core.errors import InputError
from imcat.trainer.config import TrainConfig, read_config, write_config


def test_settings_come_from_the_file_then_assignments_then_the_seed(tmp_path):
    (tmp_path / "c.toml").write_text("intents = 4\nseed = 1\ntemperature = 1\n")
    config = read_config(tmp_path / "c.toml", ["intents=2", "seed=2"], seed=3)
    assert config.overrides() == {"intents": 2, "seed": 3, "temperature": 1.0}


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("intent=4", "did you mean intents"),
        ("intents", "KEY=VALUE"),
        ("intents=2.5", "whole number"),
        ("intents=5", "multiple of intents"),
        ("temperature=0", "above zero"),
        ("learning_rate=nan", "learning_rate"),
        ("align_tags=maybe", "true or false"),
        ("align_tags=false align_items=false", "cannot both be false"),
        ("imcat=false", "default preset does not take the setting imcat"),
        ("preset=papers", "did you mean paper"),
        ("backbone=lightgnn", "did you mean lightgcn"),
        ("preset=default backbone=neumf", "needs the preset paper"),
        ("backbone=bprmf layers=2", "bprmf does not take the setting layers"),
        ("backbone=multi-iaigcn layers=4", "at most 3 layers"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(InputError, match=message):
        read_config(None, assignment.split())


def test_the_paper_preset_is_l_imcat_with_section_v_ds_settings():
    config = read_config(None, [], preset="paper")
    assert config == read_config(None, [], backbone="lightgcn")
    assert (config.imcat, config.dimensions, config.batch_size, config.layers) == (True, 64, 1024, 2)
    assert (config.learning_rate, config.weight_decay, config.alignment_temperature) == (1e-3, 1e-3, 1)
    assert (config.max_rounds, config.patience, config.pretraining_rounds) == (3000, 100, 500)


@pytest.mark.parametrize(
    "values", [{}, {"backbone": "neumf", "imcat": "FALSE"}, {"preset": "paper", "intents": 8, "seed": 1}]
)
def test_settings_are_read_back_as_they_were_written(tmp_path, values):
    write_config(tmp_path / "c.toml", config := TrainConfig.of(values))
    assert read_config(tmp_path / "c.toml", []) == config
