"""Records the view as a GIF."""

import threading
from itertools import count

from maskteach.errors import RunError
from maskteach.rollout.drawing import Film
from maskteach.ui.window.session import Session


class Recorder:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.film: Film | None = None
        self._writer: threading.Thread | None = None

    def toggle(self) -> None:
        if self.film is not None:
            self.finish()
        elif self.session.view.can_render and not (self._writer and self._writer.is_alive()):
            if self.session.view.is_over:
                self.session.view.reset()
            self.film = Film(self.session.view.fps)
            self.session.note = "Recording until the episode ends, or until you press End GIF."
            self.capture()

    def capture(self) -> None:
        """Call after each decision."""
        viewer = self.session.view
        if self.film is not None and self.film.wants_frame():
            episode = viewer.slot.episode
            if (frame := viewer.picture(f"step {episode.steps}   return {episode.total:.0f}")) is not None:
                self.film.add(frame)
        if viewer.is_over:
            self.finish()

    def finish(self) -> None:
        """Writes the file in the background, into the run's folder."""
        film, self.film = self.film, None
        if film is not None and film.frames:
            self.session.note = "Writing the GIF."
            self._writer = threading.Thread(target=self._write, args=(film,))
            self._writer.start()

    def _write(self, film: Film) -> None:
        path = next(p for n in count(1) if not (p := self.session.out / f"view-{n}.gif").exists())
        try:
            film.save(path)
            self.session.note = f"Recorded {path}."
        except RunError as error:
            self.session.note = str(error)

    def close(self) -> None:
        self.finish()
        if self._writer is not None:
            self._writer.join()
