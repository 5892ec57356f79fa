"""A paired study's summary-only arms: when forced, one text replaces everything after the task."""

from pydantic import Field

from miniagent.compaction.boundaries import replace_with_note, task_end
from miniagent.compaction.engine import Cut, Layer, Policy, Resources, Strategy
from miniagent.compaction.steps.summarise import LABEL, ask
from miniagent.compaction.steps.summary_prompts import Prompted, instruction
from miniagent.errors import MiniagentError
from miniagent.history.fold import Context
from miniagent.history.messages import Text

NAME = "handoff"


class SummarySettings(Prompted):
    handoff_text: Text = ""  # without it the model writes one
    summary_tokens: int = Field(1024, ge=16)


def policy(settings: SummarySettings) -> Policy:
    def step(context: Context, resources: Resources) -> Cut | None:
        if task_end(context) == len(context.entries):
            return None
        if not (text := settings.handoff_text):
            old = [message for message in context.messages if message.role != "system"]
            written = ask(
                resources, instruction(settings.prompt or "claude-code"), old, settings.summary_tokens
            )
            if written is None:
                raise MiniagentError("no summary came, or it was cut off: see summary_tokens and --max-reply")
            text = f"{LABEL}\n{written}"
        return Cut([replace_with_note(context, len(context.entries), text)], "everything after the task")

    return Policy(NAME, [Layer(NAME, lambda context, resources: False, step)], tuning=settings.model_dump())


STRATEGY = Strategy(NAME, revision=1, settings=SummarySettings, build=policy)
