"""A ruler for histories of many megabytes, which counts samples of each long text and scales them up."""

from miniagent.history.events import RulerSpec
from miniagent.history.messages import Json
from miniagent.tokens.counter import Ruler

SAMPLES = 4  # spread evenly over a text
SHORTEST_SAMPLE = 100  # characters
ONE_IN = 16  # how much of a very long text is counted


class SampledRuler:
    def __init__(self, ruler: Ruler) -> None:
        self._ruler = ruler
        name = ruler.spec.name or "the built-in estimate"
        self.spec = RulerSpec(name=f"{name} (sampled)")

    def text(self, text: str) -> int:
        stride = len(text) // SAMPLES
        if stride <= SHORTEST_SAMPLE:
            return self._ruler.text(text)
        length = max(SHORTEST_SAMPLE, stride // ONE_IN)
        starts = [part * stride + (stride - length) // 2 for part in range(SAMPLES)]
        sample = "".join(text[start : start + length] for start in starts)
        return round(self._ruler.text(sample) * len(text) / len(sample))

    def prompt(self, request: Json) -> int:
        return self._ruler.prompt(request)

    def observe(self, request: Json, prompt_tokens: int) -> None:
        self._ruler.observe(request, prompt_tokens)
