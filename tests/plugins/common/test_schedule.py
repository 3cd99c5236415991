from streamrec_plugins.common.schedule import RefitSchedule


def first_refits(schedule, how_many):
    counts = [0]
    for _ in range(how_many):
        counts.append(schedule.next_refit(counts[-1]))
    return counts[1:]


def test_gaps_widen_from_the_first_refit_up_to_the_limit():
    schedule = RefitSchedule(growth=1.0, max_gap=40, first=8)
    assert first_refits(schedule, 6) == [8, 16, 32, 64, 104, 144]


def test_without_a_first_count_a_refit_is_due_at_once():
    assert RefitSchedule(growth=0.5, max_gap=40).next_refit(0) == 0


def test_gaps_are_rounded_down():
    assert RefitSchedule(growth=0.5, max_gap=40).next_refit(7) == 10


def test_the_count_doubles_at_first_and_then_grows_by_a_share():
    schedule = RefitSchedule(growth=0.1, max_gap=1e6, first=16, doubling_until=50)
    assert first_refits(schedule, 5) == [16, 32, 64, 114, 164]
    assert schedule.next_refit(1000) == 1100


def test_the_share_rises_with_the_count():
    schedule = RefitSchedule(growth=0.25, max_gap=1e6, slowdown=1000)
    assert [schedule.next_refit(count) for count in (100, 1000)] == [126, 2250]


def test_a_call_can_shorten_or_lengthen_the_limit():
    schedule = RefitSchedule(growth=1.0, max_gap=40)
    assert [schedule.next_refit(100, max_gap) for max_gap in (10, None, 70)] == [110, 140, 170]
