"""The dashboard in headless Chromium, on a real worker."""

import io
import re
import time
import wave

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from streamrec import Audio, AudioSource, Client, Play, Sound, Track
from streamrec.demo.simulation import GENRES, SimulatedService
from streamrec.testing.stream import SampleStream
from support.live import need

MARKUP = "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"
TOKEN = "a-token-of-this-test"

expect.set_options(timeout=120_000)


def wav(samples):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, Sound.rate, 0, "NONE", ""))
        writer.writeframes((samples * 32767).astype(np.int16).tobytes())
    return file.getvalue()


@pytest.fixture(scope="module")
def browser():
    program = need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def client(browser, served):
    service, now = SimulatedService(60), time.time()
    with Client(served.broker, prefix=served.prefix) as client:
        client.publish([*service.tracks, Track("hit", MARKUP, MARKUP, tags=(MARKUP,))])
        client.publish(service.plays(4000, now, days=60))
        client.publish(Play(f"fan-{n}", "hit", context={MARKUP[:64]: MARKUP}) for n in range(60))
        client.publish(Play(MARKUP, "hit"))
        served.workers[0].wait_for(play=4061)
        yield client


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


@pytest.fixture
def dashboard(page, served, client):
    url, asked = served.workers[0].url, []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(url)
    expect(page.locator("#items b")).to_have_count(10)
    yield page
    assert all(address.startswith(f"{url}/") for address in asked)


def titles(page):
    return page.locator("#items b").all_text_contents()


def test_the_panels_show_the_workers_state(dashboard, client):
    expect(dashboard.locator("#status")).to_have_text("Live")
    expect(dashboard.locator("#totals")).to_contain_text("289 tracks")
    expect(dashboard.locator("#median")).to_contain_text("ms")
    expect(dashboard.locator("#rate")).to_have_text("0")
    client.publish(Play("crowd", "t1") for _ in range(5))
    expect(dashboard.locator("#rate")).not_to_have_text("0")
    sequence = dashboard.locator("#recommenders tr", has_text="sequence")
    expect(sequence.locator("td")).to_contain_text(["ready", "%", "%"])
    expect(dashboard.locator("#clusters")).to_contain_text("jazz")


def test_markup_is_shown_as_text_everywhere(dashboard, served):
    served.send("plays", MARKUP)
    dashboard.get_by_label("Listener").fill(MARKUP)
    dashboard.keyboard.press("Enter")
    for panel in ("#trending li", "#rising li", "#profile", "#rejections li"):
        expect(dashboard.locator(panel).first).to_contain_text(MARKUP)
    expect(dashboard.locator("main script, main img")).to_have_count(0)
    assert dashboard.title() == "streamrec"


def test_playing_and_skipping_change_the_list(dashboard):
    for button, history in (("Play", "1 play · 0 skips"), ("Skip", "2 plays · 1 skip")):
        chosen = titles(dashboard)[2]
        dashboard.get_by_role("button", name=f"{button} {chosen}").click()
        expect(dashboard.locator("#profile")).to_contain_text(history)
        assert chosen not in titles(dashboard)
        assert dashboard.locator("#items .new").count() > 0


def test_the_context_changes_the_list(dashboard):
    service = SimulatedService(60)
    dashboard.goto(dashboard.url + "#listener=listener-1")
    for genre in service.tastes["listener-1"]:
        dashboard.get_by_label("activity", exact=True).select_option(GENRES[genre])
        fitting = re.compile("|".join(t.title for t in service.tracks if genre in t.tags))
        # Seven of the ten, since the hit of the day has a place in any list.
        expect(dashboard.locator("#items b", has_text=fitting).nth(6)).to_be_visible()


def test_a_clip_is_identified_and_a_bad_one_explained(dashboard, served, client):
    samples = SampleStream().samples(12)
    client.publish([Track("t1", "Enrolled"), Audio("t1", AudioSource(wav(samples)))])
    served.workers[0].wait_for(audio=1)
    clip = list(wav(samples[3 * Sound.rate : 10 * Sound.rate]))
    drag = """(bytes) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], "clip.wav"));
        return transfer;
    }"""
    dashboard.dispatch_event(
        "#drop", "drop", {"dataTransfer": dashboard.evaluate_handle(drag, clip)}
    )
    expect(dashboard.locator("#match")).to_contain_text("Enrolled from 0:03")
    dashboard.set_input_files("#clip", {"name": "a.mp3", "mimeType": "audio/mpeg", "buffer": b"no"})
    expect(dashboard.locator("#match.error")).to_contain_text("`clip`")


def test_a_branch_of_the_cluster_tree_opens(dashboard):
    leaf = {"label": MARKUP, "size": 5, "examples": ["Salt Road"], "children": []}
    tree = leaf | {"children": [leaf | {"label": "family", "children": [leaf]}]}
    dashboard.route("**/clusters", lambda route: route.fulfill(json=tree))
    dashboard.reload()
    expect(dashboard.locator("#clusters summary")).to_contain_text("family")
    expect(dashboard.locator(".leaf")).to_be_hidden()
    dashboard.locator("#clusters summary").click()
    expect(dashboard.locator(".leaf b")).to_have_text(MARKUP)
    expect(dashboard.locator(".leaf")).to_be_visible()


def test_it_fits_a_phone_and_follows_the_colour_scheme(dashboard):
    dashboard.set_viewport_size({"width": 340, "height": 700})
    assert dashboard.evaluate("document.documentElement.scrollWidth") == 340
    for scheme, colour in (("light", "rgb(245, 243, 239)"), ("dark", "rgb(19, 18, 17)")):
        dashboard.emulate_media(color_scheme=scheme)
        expect(dashboard.locator("body")).to_have_css("background-color", colour)


def test_it_asks_for_the_token_and_tells_when_the_worker_is_gone(page, site):
    worker = site.worker(http_token=TOKEN, disable="cluster")
    page.goto(worker.url)
    for token, refusal in (("wrong", ""), (TOKEN, "That token was refused.")):
        expect(page.locator("#login")).to_be_visible()
        expect(page.locator("#refusal")).to_have_text(refusal)
        page.get_by_label("Token", exact=True).fill(token)
        page.keyboard.press("Enter")
    expect(page.locator("#items")).to_contain_text("No tracks yet")
    expect(page.locator("#clusters")).to_contain_text("No running recommender")
    page.reload()
    expect(page.locator("#status")).to_have_text("Live")
    worker.stop()
    expect(page.locator("#status")).to_have_text("The worker doesn't answer")
