from support.bench import DAY, START, Bench


def test_popular_prefers_today_to_a_bigger_past_but_an_old_log_is_still_personal():
    bench = Bench("popular", "sequence")
    for user in range(50):
        bench.play(user, "old", time=START - 5000 * DAY)
        bench.play(user, "older", time=START - 5000 * DAY + 200)
    bench.play("ana", "old", time=START - 4999 * DAY)
    bench.play("ben", "today", time=START)
    assert bench.tracks(recommender="popular")[0] == "today"
    assert bench.tracks("ana")[0] == "older"
