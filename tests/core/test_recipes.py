from itertools import product
from pathlib import Path
from typing import get_args

import pytest
import yaml

from uda_core import recipes
from uda_core.addons.registry import run_settings_class
from uda_core.datasets.catalogue import BENCHMARKS
from uda_core.datasets.dataset import OWN_DATA
from uda_core.errors import InputError
from uda_core.inputs.spec import Mode
from uda_core.methods.registry import METHODS, find_method

FACTS = {
    "method": list(METHODS),
    "dataset": [*BENCHMARKS, OWN_DATA],
    "mode": get_args(Mode),
    "recipe": get_args(recipes.Recipe),
}


def paper(method, dataset="office31", **overrides):
    return recipes.resolve_settings(
        find_method(method), recipe="paper", dataset=dataset, mode="finetune", overrides=overrides
    )


def assert_holds(settings, **expected):
    assert settings.model_dump(include=set(expected)) == expected


def test_every_combination_resolves_and_emixnet_differs_from_mdd_by_the_proxy_alone():
    for dataset, mode, recipe in product(FACTS["dataset"], FACTS["mode"], FACTS["recipe"]):
        found = {
            method: recipes.resolve_settings(
                find_method(method), recipe=recipe, dataset=dataset, mode=mode, overrides={}
            )
            for method in METHODS
        }
        assert [method for method, settings in found.items() if settings.proxy] == ["emixnet"]
        assert found["emixnet"].model_dump() == found["mdd"].model_dump() | {"proxy": True}


def test_no_rule_waits_for_a_name_that_does_not_exist():
    for rule in yaml.safe_load(Path(recipes.__file__).with_suffix(".yaml").read_text(encoding="utf-8")):
        for fact, accepted in rule["when"].items():
            assert set(accepted) <= set(FACTS[fact]), rule


@pytest.mark.parametrize(("dataset", "gamma"), [("officehome", 2), ("office31", 4), ("imageclef", 8)])
def test_emixnet_has_its_printed_values(dataset, gamma):
    settings = paper("emixnet", dataset)
    assert_holds(settings, gamma=gamma, eta0=0.1, alpha=0.6, head_width=1024, momentum=0.9, lr_decay=10)
    assert_holds(settings, proxy_weight=1, proxy_loss="mse", proxy_pool="joint", proxy_mix="emixup")
    # The paper prints 0.04; MDD, which it follows, uses 0.004.
    assert settings.lr == 0.004


@pytest.mark.parametrize(
    ("dataset", "rows"), [("office31", 2817), ("officehome", 4439), ("visda2017", 152_397)]
)
def test_dada_has_its_printed_values(dataset, rows):
    settings = paper("dada", dataset)
    assert_holds(settings, lambda_target=0.5, lambda_discrepancy=0.1, lambda_consistency=0.01)
    assert_holds(settings, lambda_separation=0.01, lambda_estimator=0.1, m=4, mapping=True)
    assert_holds(settings, batch_size=64, momentum=0.9, weight_decay=5e-4, warmup=10 / 80)
    assert_holds(settings, separation_reduction="sum", supervised_reduction="sum")
    assert settings.lr * settings.backbone_lr_ratio == pytest.approx(0.001)
    assert settings.steps == pytest.approx(80 * rows / 64, rel=0.01)
    assert 0.1 <= settings.beta <= 1


@pytest.mark.parametrize(
    ("method", "dataset", "lr", "decay_a_step", "weight_decay", "steps"),
    [
        ("source_only", "office31", 0.001, 3e-4, 5e-4, 2500),
        ("dan", "office31", 0.003, 3e-4, 5e-4, 10_000),
        ("dann", "office31", 0.01, 1e-3, 1e-3, 20_000),
        ("dann", "officehome", 0.01, 1e-3, 1e-3, 30_000),
        ("cdan", "office31", 0.01, 1e-3, 1e-3, 20_000),
        ("cdan", "officehome", 0.01, 1e-3, 1e-3, 30_000),
    ],
)
def test_baselines_have_tllibs_values(method, dataset, lr, decay_a_step, weight_decay, steps):
    settings = paper(method, dataset)
    assert_holds(settings, lr=lr, weight_decay=weight_decay, steps=steps, batch_size=32)
    assert settings.lr_decay / steps == pytest.approx(decay_a_step)


def test_visda_trains_on_centre_crops():
    assert (paper("dada", "visda2017").crop, paper("dada").crop) == ("center", "resized")


def test_overrides_win_and_take_the_settings_type():
    settings = paper("emixnet", "imageclef", gamma="3", lr="1e-3", proxy="false")
    assert_holds(settings, gamma=3, lr=0.001, proxy=False)


@pytest.mark.parametrize(
    ("method", "overrides", "message"),
    [
        ("emixent", {}, "unknown method 'emixent'; did you mean 'emixnet'"),
        ("emixnet", {"gama": 2}, "did you mean 'gamma'"),
        ("dan", {"gamma": 2}, "unknown dan setting 'gamma'"),
        ("emixnet", {"alpha": 1.5}, "alpha: .*1, not 1.5"),
        ("emixnet", {"lr": "nan"}, "lr: "),
        ("dada", {"m": 2.5}, "m: .*integer"),
        ("dada", {"batch_size": 1}, "batch_size: .*2"),
        ("dada", {"crop": "centre"}, "crop: .*'center'"),
    ],
)
def test_a_bad_setting_is_refused_in_one_line(method, overrides, message):
    with pytest.raises(InputError, match=message) as refusal:
        paper(method, **overrides)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("method", METHODS)
def test_search_ranges_are_valid_and_settings_are_described(method):
    settings_class = run_settings_class(METHODS[method])
    assert settings_class.search_range("lr")
    for name, field in settings_class.model_fields.items():
        assert field.description, name
        if search := settings_class.search_range(name):
            low, high = (
                getattr(settings_class.parse({name: end}), name) for end in (search.low, search.high)
            )
            assert low < high
            assert low > 0 or not search.log
