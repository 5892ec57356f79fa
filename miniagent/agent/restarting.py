"""Carrying out a coach's restart."""

from miniagent.agent.briefing import show_files
from miniagent.agent.coach.moves import Restart
from miniagent.agent.found import show_found
from miniagent.history.messages import Message
from miniagent.session.session import Session
from miniagent.toolbox.toolbox import Toolbox


def restart(session: Session, toolbox: Toolbox, move: Restart) -> None:
    """The next compaction drops what the last message supersedes."""
    stop = len(session.context.history)

    def staying() -> list[Message]:
        entries = session.context.entries
        return [
            entry.message
            for entry in entries
            if entry.source is None or not move.start <= entry.source < stop
        ]

    show_files(session, toolbox, move.paths, staying(), move.near, move.rule)
    show_found(session, toolbox, move.found, staying())
    session.tell(f"[miniagent] {move.text}", origin="check", supersedes=(move.start, stop), rule=move.rule)
