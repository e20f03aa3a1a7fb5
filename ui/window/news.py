"""What the window does with each piece of news from its trainer."""

from maskteach.lesson.schema import Lesson
from maskteach.runs.snapshot import Snapshot
from maskteach.ui.window.editing import Editing
from maskteach.ui.window.link import Kept, Opened, Overruled, Progress, Taken

NOTES = {
    "training": "Training. The view plays the newest policy, and edits take effect at once.",
    "stopping": "Scoring and saving the last model.",
    "stopped": "Saved in {out}. Start goes on from here.",
    "finished": "Saved in {out}. Start trains for {steps:,} steps more.",
    "failed": "Training stopped on a fault in the lesson.",
    "gone": "You can still save the lesson. Go on with: maskteach teach --resume --out {out}",
}


def hear(editing: Editing, news: object) -> None:
    match news:
        case Opened():
            _reopen(editing, news)
        case Kept():
            editing.models.refresh()
            editing.note = news.fault or "The snapshot is in History."
        case Progress():
            editing.note = NOTES.get(news.state, "{note}").format(
                note=editing.note, out=editing.out, steps=editing.config.steps
            )
        case Snapshot():
            _take_policy(editing, news)
        case Taken() if editing.refusal is None and news.steps:
            editing.note = f"Training follows your edit from step {editing.run.earlier.steps + news.steps:,}."
        case Overruled():
            _overrule(editing, news)


def _reopen(editing: Editing, opened: Opened) -> None:
    editing.config = opened.config
    editing.models.refresh()
    if opened.fault:
        editing.lesson = editing.shown = opened.snapshot.lesson
        editing.renew_viewer(opened.snapshot)
        editing.note = f"Refused, so the run stays as it was: {opened.fault}"
    else:
        editing.viewer.agent.update(opened.snapshot)


def _take_policy(editing: Editing, snapshot: Snapshot) -> None:
    if snapshot.metadata.stage == editing.viewer.agent.snapshot.metadata.stage:
        editing.viewer.agent.update(snapshot)
    else:
        editing.renew_viewer(snapshot)


def _overrule(editing: Editing, news: Overruled) -> None:
    assert isinstance(news.lesson, Lesson)
    was_saved, said = editing.is_saved, (editing.refusal, editing.note)
    refused = editing.lesson
    editing.impose(news.lesson)
    editing.lesson = editing.shown = news.lesson
    (editing.refusal, editing.note), editing.has_changed = said, True
    if news.refusal:
        if editing.past and editing.past[-1] == news.lesson:
            editing.past.pop()
        editing.future += [refused] if refused else []
        editing.feedback.drop_trial()
        editing.refuse(editing.last_key, news.refusal)
        return
    if was_saved:
        editing.file.saved = news.lesson
    widen = news.lesson.widen
    if widen and widen.at:
        editing.note = (
            f"The lesson's `widen` has moved every range's ends out by {widen.by * widen.at:.2f} in commands."
        )
