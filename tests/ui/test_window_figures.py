"""Each figure in the real window is true of what it stands beside."""

from itertools import pairwise

from window_rig import Window
from window_runs import command

from maskteach.ui.window.style import figure

LONG = "base: walk\nsteps: 9_000_000\nenvs: 16\nactors: 1\nvalidation: {every: 9_000_000, episodes: 1, playoff: 0}\n"


def figures(window):
    """The curve's, by their names."""
    words = window.ask("app.panels['curve'].written()")
    return dict(pairwise(words))


def test_snapshots_steps_and_the_file_stay_true_through_a_new_phase_save_as_and_resume(screen, folder):
    (folder / "long.yaml").write_text(LONG)
    with Window(screen, folder, "--config", "long.yaml", "--out", "run", "--no-verdicts") as window:
        window.press("start")
        window.wait("session.run.steps > 1500")
        window.key("p")
        window.click_spot("bar", ("tab", "history"))
        window.click_spot("bar", "keep")
        window.answer("OK", typed="early")
        steps, score = window.wait(
            "[(each.steps, each.score) for each in session.models.snapshots.values()]"
        )[0]
        untrained = window.ask(
            "[row['validation']['mean_return'] for row in session.run.rows if 'validation' in row]"
        )
        assert steps > 1500 and score is not None and len(untrained) == 1 and score != untrained[0]

        window.press("save_as")
        window.answer_dialog("renamed.yaml")
        window.wait("session.lesson.name == 'renamed'")
        window.click_spot("history", (0, "restore"))
        window.wait("len(session.models.snapshots) == 2 and not session.run.restarts")
        assert window.ask("session.file.path.name, session.run.edits") == ("renamed.yaml", [])

        window.click_spot("bar", ("tab", "form"))
        window.click_spot("bar", "phase")
        window.answer("OK", typed="rest")
        window.wait("len(session.models.snapshots) == 3 and not session.run.restarts")
        window.press("undo")
        window.wait("len(session.models.snapshots) == 4 and not session.run.restarts")
        window.close()
        assert window.ended() == 0, window.terminal
    with Window(screen, folder, "--resume", "--out", "run", "--no-verdicts") as window:
        window.wait_for_text("scene", f"policy of step {steps:,}")
        assert figures(window)["steps"] == f"{steps:,}"
        assert window.ask("app.panels['curve']._scored[0]") == (0, untrained[0])
        assert window.ask("[each.steps for each in session.models.snapshots.values()]") == [steps] * 4


def test_a_games_wins_draws_and_losses_add_up_and_its_score_keeps_its_decimals(screen, folder):
    assert command("init", "classic/tictactoe-v3") == 0
    with Window(screen, folder, "--config", "config.yaml", "--no-verdicts") as window:
        window.press("start")
        window.wait("any(row.get('episodes') for row in session.run.rows)")
        window.key("p")
        window.wait_for_text("curve", "%")
        shown = figures(window)
        scores = window.ask(
            "[row['validation']['mean_return'] for row in session.run.rows if 'validation' in row]"
        )
    assert 99 <= sum(int(shown[name].removesuffix("%")) for name in ("wins", "draws", "losses")) <= 101
    assert abs(float(shown["best validation"]) - max(scores)) < 0.01
    assert [figure(each) for each in (0.74, -0.0, 275.4)] == ["0.74", "0", "275"]


def test_with_one_order_the_left_arrow_steers_and_does_not_rewind(screen, folder):
    with Window(screen, folder, "--lesson", "pendulum-spin", "--no-verdicts") as window:
        window.press("hold")
        [shown] = window.wait("session.is_held and session.orders_on_show")["spin"]
        window.key("Left")
        [steered] = window.wait("session.orders")["spin"]
        assert 0 < steered - shown <= 2 and window.ask("viewer.back") == 0
