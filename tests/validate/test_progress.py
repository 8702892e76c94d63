import io
import time

from validate import progress


class Screen(io.StringIO):
    def isatty(self):
        return True


def test_long_work_shows_a_bar_whose_text_is_not_markup(monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    with progress.bars(screen := Screen())("Bootstrap [/b]") as update:
        update(1, 4)
        deadline = time.monotonic() + 10
        while "25%" not in screen.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
    assert "Bootstrap [/b]" in screen.getvalue()
    assert "25%" in screen.getvalue()


def test_short_work_and_files_show_nothing(monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 60)
    with progress.bars(screen := Screen())("Fitting") as update:
        update(1, 2)
    assert not screen.getvalue()
    assert progress.bars(io.StringIO()) is progress.silent
