"""The results as tables of text, for the terminal and the report alike."""

from typing import NamedTuple

from streamrec.evaluation.results import ListScores, Results

TASKS = {
    "next": ("Next track", "among all tracks"),
    "repeats": ("Repeats", "tracks that the listener had heard, among all tracks"),
    "discoveries": ("Discoveries", "tracks new to the listener, among those they hadn't heard"),
}
HOLDOUTS = {
    "last": " Each is a listener's last event, asked about after all the others were learned.",
    "cold": " Each is sought among a tenth of the tracks, whose events were never learned.",
}


class ScoreTable(NamedTuple):
    task: str
    title: str
    about: str
    columns: list[str]
    rows: list[list[str]]


def ranked(results: Results, task: str) -> list[tuple[str, ListScores]]:
    """Return the recommenders and baselines that were given a task, best hit rate first."""
    scored = [(name, getattr(scores, task)) for name, scores in results.rows()]
    asked = [(name, scores) for name, scores in scored if scores]
    return sorted(asked, key=lambda row: (-row[1].hit_rate, -row[1].ndcg))


def rating_errors(results: Results) -> list[tuple[float, float | None, str]]:
    """Return the MAE, RMSE and name of each that predicted ratings, the best first."""
    return sorted((s.mae, s.rmse, name) for name, s in results.rows() if s.mae is not None)


def score_tables(results: Results) -> list[ScoreTable]:
    tables, at = [], f"@{results.count}"
    for task, (title, about) in TASKS.items():
        if scored := ranked(results, task):
            columns = ["Recommender", f"Hit rate{at}", "95% margin", f"NDCG{at}", f"MRR{at}"]
            rows = [
                [name, *(f"{v:.3f}" for v in (s.hit_rate, s.margin, s.ndcg, s.mrr, s.coverage))]
                for name, s in scored
            ]
            about = f"{scored[0][1].questions:,} questions; {about}"
            tables.append(ScoreTable(task, title, about, [*columns, "Coverage"], rows))
    if errors := rating_errors(results):
        rows = [[name, f"{mae:.3f}", f"{rmse:.3f}"] for mae, rmse, name in errors]
        about = f"{results.rating_questions:,} questions; lower is better"
        tables.append(ScoreTable("ratings", "Ratings", about, ["Recommender", "MAE", "RMSE"], rows))
    return tables


def overview(results: Results) -> str:
    counts = {n: getattr(results, n) for n in ("plays", "ratings", "listeners", "tracks")}
    listed = ", ".join(f"{n:,} {name[:-1] if n == 1 else name}" for name, n in counts.items() if n)
    source = f"The questions are from the last {100 * results.share:.3g}% of the log."
    return f"{listed}. {source}{HOLDOUTS.get(results.holdout or '', '')}"


def notes(results: Results) -> list[str]:
    """Return the caveats to the figures."""
    found = [f"{name} was not loaded: {cause}" for name, cause in results.not_loaded.items()]
    for name, scores in results.recommenders.items():
        if scores.faults:
            found.append(f"{scores.faults:,} replies of {name} were faulty: {scores.last_fault}")
        if scores.filler and scores.filler >= 0.25:
            found.append(f"{name} left {scores.filler:.0%} of its lists to popular tracks.")
    return found
