import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sweeps.spaces.loading import MOST_BYTES, load_space, shipped_spaces
from sweeps.spaces.planning import make_plan
from sweeps.spaces.schema import Space
from uda_core.errors import InputError

CLEAN = "method: emixnet\nsamples: 4\nset: {lr: 0.003}\nsearch:\n  gamma: {low: 1, high: 16, log: true}\n"


@pytest.fixture(scope="module")
def plan(tmp_path_factory, shapes):
    path = tmp_path_factory.mktemp("spaces") / "mine.yaml"

    def planned(text, assigned=None, **flags):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return make_plan(
            "mine", load_space(path), {"dataset": str(shapes), "backbone": "lenet"} | flags, assigned
        ).plan

    return planned


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("0.003", "3e-3").replace("true", "yes"),
        CLEAN.replace("16", "'16.0'") + "start:\n  # - {gamma: 2}\n",
        "method: emixnet\nsamples: 4\nset:\n  lr: .003\nsearch: [gamma]\n",
    ],
)
def test_a_space_means_the_same_however_it_is_saved(plan, variant):
    assert plan(variant).model_dump() == plan(CLEAN).model_dump()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "should hold keys"),
        ("method: emixnet\nserach: [gamma]", "unknown key 'serach'; did you mean 'search'"),
        ("method: emixnt", "unknown method 'emixnt'; did you mean 'emixnet'"),
        ("method: emixnet\nsearch: [gama]", "unknown setting 'gama'; did you mean 'gamma'"),
        ("method: emixnet\nset: {gamma: -1}", "gamma: should be greater than 0, not '-1'"),
        ("method: emixnet\nset: {lr: nan}", "lr: should be a finite number"),
        ("method: emixnet\nset: {lr: '0,01'}", "lr: should be a valid number, not '0,01'"),
        ("method: emixnet\nsearch: {gamma: {low: 8, high: 2}}", r"low \(8\) should be less than high \(2\)"),
        (
            "method: emixnet\nsearch: {gamma: {low: 1, hihg: 2}}",
            "search.gamma: unknown key 'hihg'; did you mean 'high'",
        ),
        ("method: emixnet\nsearch: {eta0: {low: 0, high: 1, log: true}}", "log range should start above 0"),
        ("method: emixnet\nsearch: {alpha: {low: 0, high: 2}}", "alpha: should be less than or equal to 1"),
        ("method: dada\nsearch: {m: {low: 1, high: 2.5}}", "m: should be a valid integer"),
        ("method: emixnet\nsearch: [proxy]", "list its choices"),
        ("method: emixnet\nsearch: {steps: [1, 2]}", "steps cannot be searched"),
        ("method: emixnet\nset: {gamma: 2}\nsearch: [gamma]", "gamma is both set and searched"),
        ("method: emixnet\nsearch: [gamma]\nstart: [{gamma: 99}]", "gamma = 99.0 is outside its search"),
        ("method: emixnet\nsearch: [gamma]\nstart: [{lr: 0.1}]", "'lr' is not searched"),
        ("method: emixnet\nsearch: [gamma]\nsearch: [lr]", "line 3: 'search' is given twice"),
        ("method: emixnet\nsearch:\n\tgamma: [1]", "line 3"),
        ("method: emixnet\nscore: class_am", "did you mean 'class_ami'"),
        ("method: emixnet\nscore: oracle", "steers a search"),
        ("method: mdd\narms: [{name: a}, {name: a}]", "two are named 'a'"),
        ("method: mdd\narms: [{name: base}]\nreference: bsae", "did you mean 'base'"),
        ("arms: [{name: a}]", "method: is required"),
        ("method: mdd # é".encode("latin-1"), "not UTF-8"),
        pytest.param("#" * (MOST_BYTES + 1), "larger than a space may be", id="large"),
        pytest.param("method: " + "[" * 2000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_space_is_refused_with_its_cause(plan, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        plan(text)
    assert "\n" not in str(refusal.value)


WORDS = st.sampled_from(
    ["", "gamma", "lr", "m", "low", "high", "name", "set", "search", "mdd", "1", "0.5", "-3", "no"]
)
VALUES = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3), max_leaves=6
)


@given(st.dictionaries(st.sampled_from(sorted(Space.model_fields)), VALUES, max_size=2))
def test_any_space_gives_a_plan_or_a_clear_refusal(plan, keys):
    try:
        assert plan(yaml.safe_dump({"method": "mdd"} | keys)).arms
    except InputError as refusal:
        assert "\n" not in str(refusal)


def test_names_that_look_like_other_things_stay_names(plan):
    arms = plan("method: mdd\narms: [{name: no}, {name: 1.10}, {name: null}]").arms
    assert [arm.name for arm in arms] == ["no", "1.10", "null"]


def test_the_command_line_pins_an_axis_but_cannot_undo_an_arm(plan):
    (arm,) = plan("method: mdd\nsearch: [gamma, lr]", {"lr": "0.02"}).arms
    assert (list(arm.axes), arm.setup.settings["lr"]) == (["gamma"], 0.02)
    with pytest.raises(InputError, match="it defines the arm 'a'"):
        plan("method: mdd\narms: [{name: a, set: {gamma: 2}}]", {"gamma": "3"})
    with pytest.raises(InputError, match="it defines the arm 'short'"):
        plan("method: mdd\narms: [{name: short, set: {steps: 2}}]", steps=9)


def test_references_share_the_protocol_and_nothing_that_could_weaken_them(plan):
    usual = plan(CLEAN)
    changed = plan(CLEAN, {"lr": "9", "batch_size": "8"}, steps=77)
    protocol = {"steps": 77, "batch_size": 8}
    assert changed.source_only.settings == usual.source_only.settings | protocol
    assert changed.arms[0].paper_setting.settings == usual.arms[0].paper_setting.settings | protocol


def test_searches_hold_out_source_rows_and_grids_do_not(plan):
    assert plan(CLEAN).holdout
    assert not plan("method: mdd\narms: [{name: a}, {name: b}]").holdout


@pytest.mark.parametrize(("frozen", "scalings", "starts"), [(True, 4, 6), (False, 0, 2)])
def test_a_shipped_search_tries_the_scalings_that_its_input_allows(shapes, frozen, scalings, starts):
    space = load_space(shipped_spaces()["emixnet_search"])
    (arm,) = make_plan("search", space, {"dataset": str(shapes), "frozen": frozen}).plan.arms
    assert sum(axis.size for name, axis in arm.axes.items() if name == "column_scaling") == scalings
    assert len(arm.start) == starts


def test_listed_backbones_files_are_found_beside_the_space(tmp_path):
    space = Space.parse({"method": "dan", "backbones": ["mine.py", "resnet18"]}).in_folder(tmp_path)
    assert space.backbones == (str(tmp_path / "mine.py"), "resnet18")


def test_an_arms_name_in_maths_is_not_given_to_its_copy_on_another_backbone():
    space = Space.parse({"method": "dan", "arms": [{"name": "a", "latex": "$a$"}]})
    assert [arm.latex for arm in space.on_each_backbone(["resnet18", "resnet50"]).arms] == ["$a$", None]
