from hypothesis import given
from hypothesis import strategies as st

from sweeps.search.asha import Standing, promotions, synchronous_rungs


def at(number, *scores, begun=None, out=False):
    return Standing(number, scores, len(scores) if begun is None else begun, out)


def test_the_best_share_goes_on():
    standings = [at(0, 0.1), at(1, 0.4), at(2, 0.3), at(3, 0.2), at(4)]
    assert promotions(standings, 3, 2, all_drawn=False) == {0: 0, 1: 1, 2: 1, 3: 0, 4: 0}


def test_a_lone_candidate_waits_while_others_may_come():
    assert promotions([at(0, 0.5)], 2, 3, all_drawn=False) == {0: 0}
    assert promotions([at(0, 0.5), at(1)], 2, 3, all_drawn=True) == {0: 0, 1: 0}
    assert promotions([at(0, 0.5), at(1, 0.6)], 2, 3, all_drawn=True) == {0: 0, 1: 1}


def test_a_candidate_that_has_begun_a_rung_finishes_it_on_every_task():
    overtaken = at(0, 0.1, begun=2)
    assert promotions([overtaken, at(1, 0.9)], 2, 2, all_drawn=False) == {0: 1, 1: 1}


def test_the_runner_up_replaces_a_leader_that_diverges():
    assert promotions([at(0, 0.9, begun=2, out=True), at(1, 0.2)], 2, 2, all_drawn=True) == {1: 1}


def test_an_early_promotion_earns_no_merit():
    standings = [at(0, 0.1, 0.95), at(1, 0.5, 0.6), at(2, 0.4), at(3, 0.3), at(4, out=True)]
    assert synchronous_rungs(standings, 2) == {0: 1, 1: 2, 2: 1, 3: 1, 4: 0}


@given(
    st.lists(st.floats(0, 1, allow_subnormal=False), min_size=1, max_size=30),
    st.sampled_from([2, 3, 4]),
    st.randoms(),
)
def test_promotion_follows_scores_and_not_the_order_of_arrival(scores, reduction, random):
    standings = [at(number, score) for number, score in enumerate(scores)]
    random.shuffle(standings)
    allowed = promotions(standings, 2, reduction, all_drawn=True)
    promoted = sorted(scores[number] for number, rung in allowed.items() if rung)
    assert promoted == sorted(scores)[-max(1, len(scores) // reduction) :]


def test_one_that_ran_in_full_does_not_hold_back_a_better_one():
    reference, better = Standing(0, (0.5, 0.5), begun=2, out=False), Standing(1, (0.6,), begun=1, out=False)
    assert promotions([reference, better], rungs=2, reduction=6, all_drawn=True) == {0: 1, 1: 1}
