"""The report, in a real browser."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import playmill
import zoo
from playmill import InputError
from playmill.experiments.collection import StoredRun
from playmill.runs.curves import MAX_POINTS, Curves
from playmill.runs.folder import RunFolder
from support import command_json, metric_rows
from support.rings import price_everything

SMALL = {"total_timesteps": 60_000, "num_envs": 64, "num_steps": 32, "hidden": [16]}
SMALL |= {"threads": 1, "final_episodes": 30, "quiet": True}
HOSTILE = '</script><img src=x onerror="window.ran=1"><a href="x">{{ 7*7 }} & é'


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program and not os.environ.get("PLAYMILL_NEEDS_BROWSER"):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:  # with no name resolved, the browser's own services stay at home
        yield playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def visit(browser):
    """Opens a file. The test then fails if the page logs anything or asks for anything."""
    noises, page = [], browser.new_page()
    page.on("console", lambda message: noises.append(message.text))
    page.on("pageerror", noises.append)

    def open_file(path, width=1280):
        page.on("request", lambda sent: sent.url.startswith(("data:", "blob:", path.as_uri())) or noises.append(sent))
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn=all]", timeout=120_000)
        return page

    yield open_file
    page.close()
    assert noises == []


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    playmill.train("cartpole", out=folder / "good", seeds=3, **SMALL)
    playmill.train("cartpole", out=folder / "poor", learning_rate=1e-6, exp_name=HOSTILE, save_freq=20_000, **SMALL)
    return folder


def lines_of(page, title):
    chart = page.locator("figure", has_text=title).locator(".chart").first
    return chart.evaluate("chart => chart.data.map(({name, y, fill}) => ({name, y, fill}))")


def test_the_page_has_every_part_on_a_phone_and_text_stays_text(runs, tmp_path, visit):
    told = command_json("report", runs / "good", runs / "poor", "--out", tmp_path / "page.html")
    assert ("frozen-policy", HOSTILE) in {(each["kind"], each["group"]) for each in told["diagnoses"]}
    page = visit(tmp_path / "page.html", width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".chart").count() == page.locator(".chart:has(.main-svg)").count() > 12
    assert page.locator(".barlayer .point").count() > 0
    text = page.inner_text("main")
    for words in (HOSTILE, "Success against training time", "PPO's health", "The audit", "--learning-rate", "scripted"):
        assert words in text
    assert (page.evaluate("window.ran"), page.locator("main img, main a").count()) == (None, 0)

    low, high, mean = lines_of(page, "Entropy")[:3]
    lasts = [metric_rows(run)[-1]["losses/entropy"] for run in (runs / "good").glob("seed-*")]
    assert [each["y"][-1] for each in (low, mean, high)] == pytest.approx(
        [min(lasts), sum(lasts) / 3, max(lasts)], 1e-4
    )
    assert (high["name"], high.get("fill")) == ("highest seed", None)
    video = page.locator("video").first
    assert video.evaluate("video => video.play().then(() => video.videoWidth)") == 800
    page.check("#logarithmic")
    page.wait_for_selector("body[data-drawn=all]", timeout=120_000)
    assert page.locator(".chart").first.evaluate("chart => chart.layout.xaxis.type") == "log"


def test_it_shows_the_optimum_and_its_command_repeats_the_run(tmp_path, visit):
    prices = Path(price_everything(tmp_path))
    game = {"prices": prices, "goal": "life t3", "base_price": 3}
    trained = playmill.train("poe2", out=tmp_path / "a run", game_settings=game, seed=5, **SMALL)
    prices.unlink()
    page = visit(playmill.report(trained.run, out=tmp_path / "page.html", video=False).file)
    assert "The optimum of cost" in page.inner_text("#results")
    assert "Where the money goes" in page.inner_text("main")
    again = command_json(*shlex.split(page.inner_text(".command"))[1:], "--out", tmp_path / "again")
    assert again["weights_sha256"] == trained.weights_sha256


def test_a_users_env_is_charted_but_played_only_if_named(tmp_path, visit):
    run = playmill.train(zoo.Staged, out=tmp_path / "run", workers=0, **SMALL | {"total_timesteps": 10_000}).run
    assert "--on GAME" in playmill.report(run, out=tmp_path / "page.html").notes[0]
    page = visit(playmill.report(run, on=zoo.Staged, out=tmp_path / "page.html").file)
    assert all(words in page.inner_text("main") for words in ("Stages passed", "six doors", "The audit"))
    assert page.locator("video").count() == 1


def test_a_running_run_with_torn_metrics_is_shown_as_far_as_it_goes(runs, tmp_path, visit):
    run = shutil.copytree(runs / "poor", tmp_path / "run")
    shutil.copy(min(run.glob("checkpoints/step-*")), run / "checkpoints" / "latest.safetensors")
    lines = (run / "metrics.jsonl").read_text().splitlines(keepends=True)
    (run / "metrics.jsonl").write_text("".join(lines[:5]) + lines[5][:40])
    with RunFolder(run).locked():
        written = playmill.report(run, out=tmp_path / "page.html", video=False)
    assert ["still training" in written.notes[0], "end at 10,240 of its 20,480" in written.notes[1]] == [True, True]
    assert len(lines_of(visit(written.file), "Entropy")[0]["y"]) == 5
    (run / "metrics.jsonl").unlink()
    assert "end at 0" in playmill.report(run, out=tmp_path / "page.html", video=False).notes[1]


def test_curves_stay_small_and_keep_every_episode(tmp_path):
    run = playmill.train("cartpole", out=tmp_path, **SMALL | {"num_envs": 8, "num_steps": 4, "num_minibatches": 1}).run
    rows, curves = metric_rows(run), Curves.read(run, StoredRun.read(run).steps)
    assert len(curves.values["steps"]) <= MAX_POINTS + 1 < len(rows) / 5
    returns = sum(row.get("episode/return", 0) * row["episode/count"] for row in rows)
    assert curves.mean("episode/return") == pytest.approx(returns / sum(row["episode/count"] for row in rows))


def test_it_overwrites_nothing_but_a_page(runs):
    with pytest.raises(InputError, match=r"\.html"):
        playmill.report(runs / "poor", out=runs / "poor" / "run.json")
