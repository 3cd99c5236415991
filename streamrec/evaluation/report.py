"""The results as one HTML page that needs no other file."""

from html import escape
from importlib.resources import files
from string import Template

from streamrec.evaluation.plots import plots
from streamrec.evaluation.results import Results
from streamrec.evaluation.tables import ScoreTable, notes, overview, score_tables


def html_report(results: Results) -> str:
    page = Template(files(__package__).joinpath("report.html").read_text("utf-8"))
    return page.substitute(
        files=escape(", ".join(results.files)),
        overview=escape(overview(results)),
        notes="".join(f"<li>{escape(note)}</li>" for note in notes(results)),
        sections="".join(_section(results, table) for table in score_tables(results)),
        count=results.count,
    )


def _section(results: Results, table: ScoreTable) -> str:
    head = "".join(f'<th scope="col">{escape(column)}</th>' for column in table.columns)
    body = "".join(
        f'<tr class="{"" if name in results.recommenders else "baseline"}">'
        f'<th scope="row">{escape(name)}</th>{"".join(f"<td>{v}</td>" for v in values)}</tr>'
        for name, *values in table.rows
    )
    figures = "".join(f"<figure>{svg}</figure>" for svg in plots(results, table.task))
    return (
        f'<section id="{table.task}"><h2>{table.title}</h2><p>{escape(table.about)}</p>'
        f'<div class="panels"><div class="scores"><table><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>{figures}</div></section>\n"
    )
