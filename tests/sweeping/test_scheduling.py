from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from sweeps.record.store import KEPT_MODELS, Record
from sweeps.reports.comparison import Comparison
from sweeps.reports.outputs import write_outputs
from sweeps.reports.remarks import remarks
from sweeps.reports.results import Results
from sweeps.reports.standings import confirmations
from sweeps.reports.tables import arm_table
from tests.support.simulation import DIVERGES, GAMMA_SEARCH, RAISES, near_gamma_three, simulate, simulated
from uda_core.selection.scores import HEAD_START, SCORES


def rows(record):
    Results(record).write()
    return parquet.read_table(record.folder / "results.parquet").to_pylist()


def gammas(record):
    return [each.point["gamma"] for each in record.candidates if each.role == "search"]


def unstable_above_eight(run, step):
    return DIVERGES if run.settings.get("gamma", 0) > 8 and step > 10 else near_gamma_three(run, step)


@settings(max_examples=20)
@given(
    samples=st.integers(1, 9),
    slots=st.integers(1, 5),
    lives=st.lists(st.integers(0, 12), max_size=3),
    random=st.randoms(),
)
def test_any_order_and_any_crashes_lose_and_repeat_nothing(
    tmp_path_factory, shapes, samples, slots, lives, random
):
    folder = tmp_path_factory.mktemp("out")
    space = GAMMA_SEARCH | {"samples": samples, "tasks": "dark:light,light:dark"}
    trained = []
    for most_commits in [*lives, None]:
        with simulated(folder, shapes, space, unstable_above_eight) as simulation:
            simulation.run(slots, random.randrange, most_commits)
        trained += simulation.trained

    record = Record(folder)
    assert len(gammas(record)) == len(set(gammas(record))) == samples
    for key in record.runs:
        spans = [(start, stop) for trained_key, start, stop in trained if trained_key == key]
        assert spans[0][0] == 0
        assert all(before[1] == after[0] for before, after in pairwise(spans))
    finished = {}
    for candidate in record.candidates:
        runs = record.runs_of(candidate, [0])
        if not any(run.diverged for run in runs):
            assert len({run.step for run in runs}) == 1, "all of a candidate's runs stop at one rung"
        if all(record.is_done(run) for run in runs):
            score = np.mean([run.evaluations[-1].scores[record.plan.score] for run in runs])
            finished[candidate.number] = score + (HEAD_START if candidate.role == "paper" else 0)
        else:
            assert candidate.role == "search"
    leaders = sorted(finished, key=finished.get, reverse=True)[:2]
    assert record.outcome.winners == {"emixnet": leaders[0]}
    assert {key.candidate for key in record.runs if key.seed} == set(leaders)


@pytest.mark.parametrize(("again", "winner"), [(0.65, 1), (0.5, 2), (DIVERGES, 2), (RAISES, 2)])
def test_a_leader_that_was_only_lucky_loses_on_the_fresh_seed(tmp_path, shapes, again, winner):
    def quality(run, step):
        return {1: again if run.seed else 0.7, 2: 0.65}.get(run.settings.get("gamma"), 0.1)

    record = simulate(tmp_path, shapes, {"method": "mdd", "search": {"gamma": [1, 2, 3]}}, quality)
    assert record.candidate_in(record.plan.rows[-1]).point == {"gamma": winner}
    fresh = [row for row in rows(record) if row["seed"]]
    assert {(row["params.gamma"], row["judged"]) for row in fresh} >= {(1, True), (2, True)}
    places = confirmations(Results(record), record.plan.arms[0])
    assert (places[0][0], places[0][1].candidate.point) == ("winner", {"gamma": winner})
    assert len(places) == (3 if again == DIVERGES else 2), "one that diverges makes room for the next"
    assert record.candidates[record.answer(task=0).key.candidate].point == {"gamma": winner}
    assert record.checkpoint_file(record.answer(task=0)).exists()


def test_more_samples_do_not_forget_a_confirmed_winner(tmp_path, shapes):
    def quality(run, step):
        scores = {1: (0.8, 0.3), 2: (0.7, 0.7), 3: (0.71, 0.35)}.get(run.settings.get("gamma"), (0.1, 0.1))
        return scores[bool(run.seed)]

    space = {
        "method": "mdd",
        "search": {"gamma": [1, 2, 3]},
        "start": [{"gamma": 1}, {"gamma": 2}],
        "rungs": [],
    }
    for samples in (2, 3):
        record = simulate(tmp_path, shapes, space | {"samples": samples}, quality)
        assert record.candidate_in(record.plan.rows[-1]).point == {"gamma": 2}
    assert len(gammas(record)) == 3


def test_a_default_that_wins_on_the_fresh_seed_is_not_said_to_have_won_by_its_head_start(tmp_path, shapes):
    def quality(run, step):
        return {4: 0.6, 2: 0.2 if run.seed else 0.75}.get(run.settings.get("gamma"), 0.1)

    record = simulate(tmp_path, shapes, {"method": "mdd", "search": {"gamma": [2, 4]}}, quality)
    assert record.candidate_in(record.plan.rows[-1]).setup.settings["gamma"] == 4
    assert not [each for each in remarks(record) if "scores higher" in each]


@pytest.mark.parametrize("leaders", [0, 1, 4])
def test_as_many_leaders_finish_and_are_confirmed_as_were_asked_for(tmp_path, shapes, leaders):
    with simulated(tmp_path, shapes, GAMMA_SEARCH | {"samples": 6, "leaders": leaders}) as simulation:
        simulation.run()
    record = simulation.record
    assert sum(map(record.is_done, (run for run in record.runs.values() if run.key.seed))) == leaders
    assert sum(record.is_done(run) for run in record.runs.values() if not run.key.seed) >= 2 + leaders
    assert len(simulation.trained) == len(set(simulation.trained))


@pytest.mark.parametrize(("lead", "gamma"), [(HEAD_START / 2, 4), (2 * HEAD_START, 2)])
@pytest.mark.parametrize("recipe", ["paper", "tuned"])
def test_a_candidate_displaces_the_recipes_setting_only_on_evidence(tmp_path, shapes, recipe, lead, gamma):
    def quality(run, step):
        is_tuned = run.settings["crop"] == "jitter"
        return {4: 0.5, 2: 0.5 + lead}.get(run.settings.get("gamma"), 0) + (0.1 if is_tuned else 0)

    space = GAMMA_SEARCH | {"recipe": recipe, "samples": 3, "start": [{"gamma": 2}, {"gamma": 4}]}
    record = simulate(tmp_path, shapes, space, quality)
    winner = record.candidate_in(record.plan.rows[-1])
    assert (winner.setup.settings["gamma"], winner.setup.recipe) == (gamma, recipe)
    assert record.answer(task=0).key.candidate == winner.number


def test_a_search_starts_from_its_start_points_prunes_and_homes_in(tmp_path, shapes):
    record = simulate(tmp_path, shapes, GAMMA_SEARCH | {"samples": 30, "start": [{"gamma": 2}, {"gamma": 8}]})
    assert gammas(record)[:2] == [2, 8]
    distances = np.abs(np.log(np.array(gammas(record)) / 3))
    assert np.median(distances[15:]) < 0.45, "random search would have 0.69"
    statuses = Counter(row["status"] for row in rows(record))
    assert statuses.keys() == {"done", "pruned"}
    assert statuses["pruned"] >= 15
    (winner,) = {row["params.gamma"] for row in rows(record) if row["selected"]}
    assert winner == pytest.approx(3, rel=0.1)


def test_divergence_is_recorded_and_steers_the_search_away(tmp_path, shapes):
    def best_where_it_diverges(run, step):
        gamma = run.settings.get("gamma", 1)
        return DIVERGES if gamma > 4.5 else 0.5

    record = simulate(tmp_path, shapes, GAMMA_SEARCH | {"samples": 40}, best_where_it_diverges)
    diverged = [row for row in rows(record) if row["status"] == "diverged"]
    assert diverged
    assert all(row["score"] is None and row["target_accuracy"] is None for row in diverged)
    assert sum(gamma > 4.5 for gamma in gammas(record)[15:]) <= 6, "random search would have 11"


def test_references_run_to_the_end_however_poor(tmp_path, shapes):
    def poor_references(run, step):
        return 0.01 if run.settings.get("gamma", 4) == 4 else 0.8

    record = simulate(tmp_path, shapes, GAMMA_SEARCH | {"samples": 6}, poor_references)
    references = {row["role"]: row["status"] for row in rows(record) if row["role"] != "search"}
    assert references == {"paper": "done", "source_only": "done"}


def test_the_paper_setting_is_not_run_twice(tmp_path, shapes):
    space = GAMMA_SEARCH | {
        "recipe": "paper",
        "samples": 2,
        "start": [{"gamma": gamma} for gamma in (2, 4, 8)],
    }
    assert gammas(simulate(tmp_path, shapes, space)) == [2, 8]


def test_source_only_wins_when_adapting_scores_worse(tmp_path, shapes):
    record = simulate(
        tmp_path,
        shapes,
        GAMMA_SEARCH | {"samples": 3},
        lambda run, _: 0.2 + 0.5 * (run.method.name == "source_only"),
    )
    assert {row["method"] for row in rows(record) if row["selected"]} == {"source_only"}


@pytest.mark.parametrize("score", [*SCORES, "oracle"])
def test_the_chosen_score_decides_who_goes_on_and_who_wins(tmp_path, shapes, score):
    favourites = {name: 10 + place for place, name in enumerate([*SCORES, "accuracy"])}

    def each_has_its_favourite(run, step):
        return {
            name: 0.9 if run.settings.get("gamma") == gamma else 0.3 for name, gamma in favourites.items()
        }

    space = {"method": "mdd", "search": {"gamma": list(favourites.values())}, "score": score}
    results = rows(simulate(tmp_path, shapes, space, each_has_its_favourite))
    (winner,) = {row["params.gamma"] for row in results if row["selected"]}
    assert winner == favourites["accuracy" if score == "oracle" else score]
    assert "pruned" in {row["status"] for row in results}


@pytest.mark.parametrize(("choices", "first"), [([0.5, 0.001, 0.03], 0.03), ([0.1, 0.015, 0.001], 0.015)])
def test_a_tuned_arm_starts_at_the_choice_nearest_its_recipes_value(tmp_path, shapes, choices, first):
    arms = [{"name": "a"}, {"name": "b"}]
    record = simulate(
        tmp_path, shapes, {"method": "dan", "arms": arms, "search": {"lr": choices}, "samples": 1}
    )
    assert record.plan.arms[0].setup.settings["lr"] == 0.02
    assert [each.point for each in record.candidates if each.proposed] == [{"lr": first}] * 2


def test_a_candidate_is_judged_on_the_mean_of_its_tasks_and_seeds(tmp_path, shapes):
    def uneven(run, step):
        lucky = run.seed == 0 and run.task.name == "dark->light"
        return {1: 0.95 if lucky else 0.3, 2: 0.6}.get(run.settings.get("gamma"), 0.1)

    space = {"method": "emixnet", "search": {"gamma": [1, 2]}, "seeds": 2, "tasks": "dark:light,light:dark"}
    results = rows(simulate(tmp_path, shapes, space | {"leaders": 0}, uneven))
    assert {(row["params.gamma"], row["status"]) for row in results if row["role"] == "search"} == {
        (1, "pruned"),
        (2, "done"),
    }
    assert sum(row["selected"] for row in results) == 4


def test_more_samples_extend_a_search_and_more_seeds_rerun_its_winner(tmp_path, shapes):
    first = gammas(simulate(tmp_path, shapes, GAMMA_SEARCH | {"samples": 4}))
    extended = simulate(tmp_path, shapes, GAMMA_SEARCH | {"samples": 9})
    assert gammas(extended)[:4] == first
    assert len(set(gammas(extended))) == 9

    with simulated(tmp_path, shapes, GAMMA_SEARCH | {"samples": 9, "seeds": 3}) as simulation:
        simulation.run()
    assert simulation.record.outcome == extended.outcome
    winner = extended.outcome.winners["emixnet"]
    assert {(key.candidate, key.seed) for key, _, _ in simulation.trained} == {
        (candidate, seed) for candidate in (0, 1, winner) for seed in (1, 2)
    }


def test_a_grid_runs_everything_and_more_seeds_extend_it(tmp_path, shapes):
    space = {
        "method": "mdd",
        "arms": [{"name": "a", "set": {"gamma": 3}}, {"name": "b", "set": {"gamma": 16}}],
    }
    assert [row["status"] for row in rows(simulate(tmp_path, shapes, space))] == ["done"] * 6
    with simulated(tmp_path, shapes, space | {"seeds": 4}) as simulation:
        simulation.run()
    assert [key.seed for key, _, _ in simulation.trained] == [3, 3]
    assert len(list(tmp_path.glob("runs/*/checkpoint-*"))) == KEPT_MODELS
    assert all(
        simulation.record.checkpoint_file(run).exists()
        for run in simulation.record.best_runs(0)[:KEPT_MODELS]
    )


def test_tuned_arms_get_equal_budgets_and_fresh_seeds(tmp_path, shapes):
    arms = [{"name": "plain", "method": "mdd"}, {"name": "proxy", "method": "emixnet"}]
    results = rows(simulate(tmp_path, shapes, {"arms": arms, "search": ["gamma"], "samples": 5}))
    for arm in ("plain", "proxy"):
        own = [row for row in results if row["arm"] == arm]
        assert sum(row["role"] == "search" and row["seed"] == 0 for row in own) == 5
        assert [(row["seed"], row["selected"]) for row in own if not row["judged"]] == [
            (1, True),
            (2, True),
            (3, True),
        ]


def test_a_failed_run_keeps_its_traceback_and_is_retried_by_the_next_launch(tmp_path, shapes):
    space = {"method": "mdd", "seeds": 3}
    record = simulate(tmp_path, shapes, space, lambda run, _: RAISES if run.seed == 1 else 0.5)
    assert [row["status"] for row in rows(record)] == ["done", "failed", "done"]
    assert "ValueError: simulated" in (tmp_path / "runs/c000-t0-s1/run.json").read_text()
    with simulated(tmp_path, shapes, space) as simulation:
        simulation.run()
    assert [key.seed for key, _, _ in simulation.trained] == [1]
    assert [row["status"] for row in rows(simulation.record)] == ["done"] * 3


@pytest.mark.parametrize("arms", [[], [{"name": "a"}, {"name": "b"}]])
def test_the_papers_setting_cannot_win_by_ignoring_what_the_user_fixed(tmp_path, shapes, arms):
    space = {"method": "dan", "set": {"proxy": True}, "search": ["lr"], "samples": 2, "arms": arms}
    record = simulate(
        tmp_path,
        shapes,
        space,
        lambda run, _: 0.1 + 0.4 * (run.method.name == "dan") * (2 - run.settings["proxy"]),
    )
    assert {row["params.proxy"] for row in rows(record) if row["selected"]} == {True}


def test_the_winners_models_are_kept_even_where_other_runs_score_higher(tmp_path, shapes):
    def steady_or_lucky(run, step):
        return 0.6 if run.settings.get("gamma") == 1 else 0.9 * (run.seed > 0) - 0.1

    space = {"method": "mdd", "search": {"gamma": [1, 2, 3]}, "seeds": 3, "rungs": [], "leaders": 0}
    record = simulate(tmp_path, shapes, space, steady_or_lucky)
    winners = record.runs_of(record.candidates[record.outcome.winners["mdd"]], range(3))
    kept = [run for run in record.runs.values() if record.checkpoint_file(run).exists()]
    best, source_only = record.best_runs(0)[:KEPT_MODELS], record.runs[0, 0, 0]
    assert {run.key for run in kept} == {run.key for run in (*winners, *best, source_only)}
    assert len(kept) == KEPT_MODELS + 4


@pytest.mark.parametrize("seed", range(3))
def test_leaders_that_diverge_late_make_nobody_train_twice(tmp_path, shapes, seed):
    def some_leaders_diverge(run, step):
        return (
            DIVERGES if 3 < run.settings.get("gamma", 0) < 3.9 and step > 20 else near_gamma_three(run, step)
        )

    with simulated(
        tmp_path, shapes, GAMMA_SEARCH | {"samples": 24, "seed": seed, "reduction": 2}, some_leaders_diverge
    ) as simulation:
        simulation.run()
    assert any(run.diverged for run in simulation.record.runs.values())
    assert len(simulation.trained) == len(set(simulation.trained))


def test_a_lone_search_can_keep_some_of_its_seeds_for_a_verdict(tmp_path, shapes):
    results = rows(simulate(tmp_path, shapes, GAMMA_SEARCH | {"samples": 3, "seeds": 3, "search_seeds": 1}))
    assert [(row["seed"], row["judged"]) for row in results if row["selected"]] == [
        (0, True),
        (1, False),
        (2, False),
        (5000, True),
    ]


@pytest.mark.parametrize(
    ("space", "stops"),
    [
        ({"method": "dan"}, {4, 20, 40}),
        ({"method": "dan", "set": {"second_view_weight": 1}}, {10, 20, 40}),
        ({"method": "dada"}, {9, 20, 40}),
        ({"method": "dada", "search": {"lr": "", "warmup": [0, 0.6]}}, {28, 40}),
        ({"method": "adda", "set": {"source_share": 0.95}}, {40}),
    ],
)
def test_no_rung_lies_within_a_warm_up(tmp_path, shapes, space, stops):
    with simulated(
        tmp_path, shapes, {"search": ["lr"], "samples": 3, "rungs": [0.1, 0.5]} | space
    ) as simulation:
        simulation.run()
    assert {stop for *_, stop in simulation.trained} == stops


def test_tpe_closes_in_on_the_best_and_random_search_does_not(tmp_path, shapes):
    tpe, random = (
        np.log(gammas(simulate(tmp_path / name, shapes, GAMMA_SEARCH | {"samples": 40, "sampler": name})))[
            20:
        ]
        for name in ("tpe", "random")
    )
    assert np.median(abs(tpe - np.log(3))) < np.median(abs(random - np.log(3))) / 2


@pytest.mark.parametrize(("slots", "samples", "least"), [(1, 10, 4), (8, 10, 4), (8, 16, 8), (32, 32, 16)])
def test_tpe_chooses_candidates_however_many_run_at_once(tmp_path, shapes, slots, samples, least):
    with simulated(tmp_path, shapes, GAMMA_SEARCH | {"samples": samples}) as simulation:
        simulation.run(slots)
    assert sum(each.by_tpe for each in simulation.record.candidates) >= least


def test_places_that_wait_for_tpe_go_to_the_references_fresh_seeds(tmp_path, shapes):
    with simulated(
        tmp_path, shapes, GAMMA_SEARCH | {"samples": 16, "seeds": 4, "search_seeds": 1}
    ) as simulation:
        started = []
        while simulation.coordinator.has_work():
            started.append(simulation.coordinator.take().key.seed)
    assert started == [0] * (2 + 8) + [1, 1, 2, 2, 3, 3]


def test_a_repeated_search_gives_each_seed_of_the_table_a_winner_of_its_own(tmp_path, shapes):
    space = GAMMA_SEARCH | {"samples": 4, "seeds": 2, "repeat_search": True}
    before = {key: run.commits for key, run in simulate(tmp_path, shapes, space).runs.items()}
    record = simulate(tmp_path, shapes, space | {"seeds": 3})
    assert all(record.runs[key].commits == commits for key, commits in before.items())
    comparison = Comparison(Results(record))
    _, tuned = comparison.arms
    assert tuned.name == "emixnet" and [run.run.key.seed for run in tuned.runs] == [1, 2, 3]
    assert [run.candidate.number for run in tuned.runs] == list(record.outcome.winners.values())
    assert {run.status for run in tuned.runs} == {"done"}
    searched = [each for each in record.candidates if each.proposed]
    assert len({each.point["gamma"] for each in searched}) > 8
    assert len({record.judging_runs(each)[0].key.seed for each in searched}) == 3
    assert sum(key.seed in (1, 2, 3) for key in record.runs) == 2 * 3
    assert "repeated for each seed" in arm_table(comparison).caption
    write_outputs(record)


def test_ranking_a_lone_search_leaves_its_winner_in_the_last_row(tmp_path, shapes):
    record = simulate(tmp_path, shapes, GAMMA_SEARCH | {"samples": 3, "ranked": True})
    assert Comparison(Results(record)).arms[-1].candidate.number == record.outcome.winners["emixnet"]
