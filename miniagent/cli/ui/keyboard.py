"""The prompt, which stays live under the agent's output. It imports nothing heavy, so it shows at once."""

import asyncio
import contextlib
import io
import re
import sys
import textwrap
import threading
import time
from collections.abc import Callable
from pathlib import Path

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions, has_focus, is_searching
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, CompletionsMenu, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.containers import ConditionalContainer
from prompt_toolkit.layout.controls import SearchBufferControl
from prompt_toolkit.output.vt100 import Vt100_Output

from miniagent.cli.ui.activity import Activity
from miniagent.cli.ui.completion import Mentions
from miniagent.cli.ui.desk import LEAVING, Desk
from miniagent.cli.ui.escaping import plain
from miniagent.paths import data_folder, private_folder

DIM = "fg:ansibrightblack"
FRAMES_A_SECOND = 5
ESCAPE_SECONDS = 0.05  # after which Esc is a key of its own, and not the start of Alt-Enter
MAX_WAITING_SHOWN, MAX_CHOICES_SHOWN = 3, 12
_DROPPED_IMAGE = re.compile(r"""['"]?/[^\n]*\.(?:png|jpe?g|gif|webp)['"]? ?""", re.IGNORECASE)


class History(FileHistory):
    """Stores a line only once its secrets can be masked."""

    def __init__(self, desk: Desk) -> None:
        path = private_folder(data_folder()) / "history"
        path.touch(mode=0o600)
        super().__init__(path)
        self._desk, self._unstored = desk, list[str]()

    def store_string(self, string: str) -> None:
        self._unstored.append(string)
        self.flush()

    def flush(self) -> None:
        with contextlib.suppress(OSError):  # a full disk must not end the conversation
            while self._desk.mask and self._unstored:
                super().store_string(self._desk.mask(self._unstored.pop(0)))


class Above(io.TextIOBase):
    """A file whose lines appear above the prompt. Any thread may write to it."""

    encoding = "utf-8"

    def __init__(self, show: Callable[[str], None]) -> None:
        self.encoding = sys.stdout.encoding
        self.unfinished = Activity()  # a line that has not ended, such as a download's progress bar
        self._show, self._rest, self._lock = show, "", threading.Lock()

    def write(self, text: str) -> int:
        with self._lock:
            lines, newline, self._rest = (self._rest + text).rpartition("\n")
            self.unfinished.begin("")
            self.unfinished.add(self._rest, "output")
            if newline:
                self._show(lines + newline)
        return len(text)

    def isatty(self) -> bool:
        return True


class Keyboard:
    def __init__(self, desk: Desk, workspace: Path) -> None:
        self._desk, self._terminal = desk, sys.stdout if sys.stdout.isatty() else sys.stderr
        self.screen = Above(self._print)
        self._history = History(desk)
        self._completer = Mentions(workspace, desk)
        self._buffer = Buffer(
            history=self._history,
            completer=ThreadedCompleter(self._completer),
            complete_while_typing=Condition(lambda: not desk.question),
            on_text_changed=self._note_draft,
        )
        self._is_answer = False  # the text was begun after the question came
        self._was_empty = True
        self._marked = -1  # the choice that the arrow keys have reached
        self._loop: asyncio.AbstractEventLoop | None = None
        self._unprinted: list[str] = []
        output = Vt100_Output.from_pty(self._terminal)
        output.enable_cpr = False  # some terminals never say where the cursor is
        self._app: Application[None] = Application(
            self._layout(),
            key_bindings=self._keys(),
            output=output,
            erase_when_done=True,
            min_redraw_interval=0.02,
        )
        self._app.ttimeoutlen = self._app.timeoutlen = ESCAPE_SECONDS
        desk.changed, desk.give_back, desk.ring = self._app.invalidate, self._give_back, self._ring

    @property
    def draft(self) -> str:
        return self._buffer.text.strip()

    def run(self, on_shown: Callable[[], None]) -> None:
        """Read keys until `stop`. Raises KeyboardInterrupt if the user will not wait for the start."""

        def begin() -> None:
            self._loop = asyncio.get_running_loop()
            self._app.create_background_task(self._animate())
            self._loop.call_soon(on_shown)

        try:
            with contextlib.redirect_stderr(self.screen):
                self._app.run(pre_run=begin)
        finally:
            self._loop = None
            self._flush()
            self._buffer.append_to_history()
            self._history.flush()

    def stop(self) -> None:
        self._soon(lambda: None if self._app.is_done else self._app.exit())

    def _give_back(self, text: str) -> None:
        if not self._soon(lambda: self._put_before_draft([text])):
            self._print(f"Not sent: {plain(text)}\n")

    def _ring(self) -> None:
        self._soon(self._app.output.bell)

    async def _animate(self) -> None:
        shown: StyleAndTextTuples = []
        while True:
            await asyncio.sleep(1 / FRAMES_A_SECOND)
            if shown != (shown := self._status()):
                self._app.invalidate()

    def _soon(self, action: Callable[[], None]) -> bool:
        loop = self._loop
        with contextlib.suppress(RuntimeError):  # it has just closed
            return bool(loop and loop.call_soon_threadsafe(action))
        return False

    def _print(self, text: str) -> None:
        self._unprinted.append(text)
        if not self._soon(self._flush):
            self._flush()

    def _flush(self) -> None:
        """The terminal stays in raw mode meanwhile, so no key is echoed or lost."""
        if self._unprinted and self._app.is_running:
            self._app.renderer.erase()
            self._app.invalidate()
        with contextlib.suppress(OSError):  # the terminal has been closed
            while self._unprinted:
                self._terminal.write(self._unprinted.pop(0))
            self._terminal.flush()

    def _layout(self) -> Layout:
        search = SearchBufferControl(ignore_case=True)
        typed = Window(
            BufferControl(self._buffer, search_buffer_control=search, preview_search=True),
            wrap_lines=True,
            dont_extend_height=True,
            get_line_prefix=lambda line, wrapped: [("bold", "  " if line or wrapped else "> ")],
        )
        status = Window(FormattedTextControl(self._status), wrap_lines=True, dont_extend_height=True)
        searching = Window(search, height=1, get_line_prefix=lambda line, wrapped: "earlier line with: ")
        rows = [status, typed, ConditionalContainer(searching, is_searching), CompletionsMenu(max_height=8)]
        return Layout(HSplit(rows), focused_element=typed)

    def _status(self) -> StyleAndTextTuples:
        desk, activity = self._desk, self._desk.activity
        height, width = self._app.output.get_size()
        rows = [(DIM, line) for line in self.screen.unfinished.last_lines(width, 1)]
        if activity.label and not desk.question:
            style = "" if activity.kind == "answer" else DIM
            rows += [(style, line) for line in activity.last_lines(width, height - 8)]
            spinner = "|/-\\"[int(time.monotonic() * FRAMES_A_SECOND) % 4]
            hint = " (Esc interrupts)" if desk.busy else ""
            rows.append(("fg:ansicyan", f"{spinner} {plain(activity.heading())}{hint}"))
        notes = [*desk.footer(), *(f"waiting: {line}" for line in desk.waiting[-MAX_WAITING_SHOWN:])]
        rows += [(DIM, plain(" ".join(note[: 2 * width].split()))[: width - 1]) for note in notes]
        if desk.question:
            shown = max(1, min(MAX_CHOICES_SHOWN, height - 5))
            start = max(0, self._marked - shown + 1)
            for place, choice in list(enumerate(desk.choices))[start : start + shown]:
                rows.append(
                    (
                        "reverse" if place == self._marked else "",
                        plain(f"{place + 1:>3}  {choice}")[: width - 1],
                    )
                )
            if more := len(desk.choices[start + shown :]):
                rows.append((DIM, f"     and {more} more"))
            lines = textwrap.wrap(plain(desk.question), max(20, width - 1), break_on_hyphens=False)
            rows += [("bold fg:ansiyellow", line) for line in lines]
        return [
            (style, f"{text}\n" if number < len(rows) else text)
            for number, (style, text) in enumerate(rows, 1)
        ]

    def _keys(self) -> KeyBindings:
        keys, typing = KeyBindings(), has_focus(self._buffer)
        keys.add("enter", filter=typing)(self._enter)
        picking = Condition(
            lambda: bool(self._desk.question and self._desk.choices and not self._buffer.text)
        )
        keys.add("up", filter=picking)(lambda event: self._move_mark(-1))
        keys.add("down", filter=picking)(lambda event: self._move_mark(1))
        keys.add("tab", filter=typing & ~has_completions)(self._tab)
        keys.add("<bracketed-paste>", filter=typing)(self._paste)
        keys.add("escape", "enter", filter=typing)(lambda event: self._buffer.insert_text("\n"))
        keys.add("escape", filter=typing)(self._escape)
        keys.add("c-c", filter=typing)(self._control_c)
        keys.add("<sigint>")(self._control_c)
        keys.add("c-d", filter=Condition(lambda: not self._buffer.text))(self._control_d)
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        return keys

    def _move_mark(self, step: int) -> None:
        self._marked = max(0, min(len(self._desk.choices) - 1, self._marked + step))

    def _note_draft(self, buffer: Buffer) -> None:
        if self._was_empty:
            self._is_answer = bool(self._desk.question)
        self._was_empty = not buffer.text

    def _enter(self, event: KeyPressEvent) -> None:
        buffer, line = self._buffer, self._buffer.text.strip()
        marked, self._marked = self._marked, -1
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif buffer.document.is_cursor_at_the_end and buffer.text.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif not line and self._desk.question and self._desk.is_optional:
            self._desk.answer(str(marked + 1) if marked >= 0 else "")
        elif line:
            # What the user was already typing when a question came is no answer to it.
            is_answer = self._is_answer and bool(self._desk.question) and not self._desk.is_local(line)
            buffer.reset(append_to_history=not is_answer or len(line.split()) > 1)
            self._was_empty = True
            if is_answer:
                self._desk.answer(line)
            elif line.lower() in LEAVING:
                self._control_d(event)
            else:
                self._desk.submit(line)

    def _paste(self, event: KeyPressEvent) -> None:
        """An image that is dropped on the terminal comes as its path."""
        text = event.data.replace("\r\n", "\n").replace("\r", "\n")
        starts_word = not self._buffer.document.char_before_cursor.strip() or not self._buffer.cursor_position
        is_image = starts_word and _DROPPED_IMAGE.fullmatch(text) and not self._buffer.text.startswith("!")
        self._buffer.insert_text(f"@{text}" if is_image else text)

    def _tab(self, event: KeyPressEvent) -> None:
        """A quick typist is ahead of the menu, which is made on another thread."""
        completions = self._completer.get_completions(self._buffer.document, CompleteEvent())
        if first := next(completions, None):
            self._buffer.apply_completion(first)

    def _escape(self, event: KeyPressEvent) -> None:
        if self._desk.busy:
            self._interrupt()
        else:
            self._buffer.cancel_completion()

    def _control_c(self, event: KeyPressEvent) -> None:
        if self._desk.conversation is None:
            event.app.exit(exception=KeyboardInterrupt())
        elif self._desk.busy:
            self._interrupt()
        elif self._buffer.text:
            self._buffer.reset(append_to_history=True)
            self._was_empty = True
        else:
            self._print("Ctrl-D or /exit leaves.\n")

    def _control_d(self, event: KeyPressEvent) -> None:
        if self._desk.question:
            self._interrupt()
        self._desk.submit("/exit")

    def _interrupt(self) -> None:
        self._marked = -1
        self._put_before_draft(self._desk.interrupt())

    def _put_before_draft(self, lines: list[str]) -> None:
        self._buffer.document = Document("\n".join(filter(None, [*lines, self._buffer.text])))
        self._app.invalidate()
