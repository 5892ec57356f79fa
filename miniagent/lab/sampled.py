"""A ruler for histories of many megabytes, which counts samples of each long text and scales them up."""

from miniagent.history.events import RulerSpec
from miniagent.history.messages import Json
from miniagent.tokens.counter import Ruler

SAMPLE_CHARACTERS = 100
STRIDE_CHARACTERS = 1500  # from one sample of a long text to the next
FEWEST_SAMPLES = 4


class SampledRuler:
    def __init__(self, ruler: Ruler) -> None:
        self._ruler = ruler
        name = ruler.spec.name or "the built-in estimate"
        self.spec = RulerSpec(name=f"{name} (sampled)")

    def text(self, text: str) -> int:
        count = max(FEWEST_SAMPLES, len(text) // STRIDE_CHARACTERS)
        stride = len(text) // count
        if stride <= SAMPLE_CHARACTERS:
            return self._ruler.text(text)
        starts = range((stride - SAMPLE_CHARACTERS) // 2, count * stride, stride)
        sample = "".join(text[start : start + SAMPLE_CHARACTERS] for start in starts)
        return round(self._ruler.text(sample) * len(text) / len(sample))

    def prompt(self, request: Json) -> int:
        return self._ruler.prompt(request)

    def observe(self, request: Json, prompt_tokens: int) -> None:
        self._ruler.observe(request, prompt_tokens)
