// What is said of the chosen turn: its size by part, and what made it grow.

const ADDED_SHOWN = 4;
const NOTABLE_GAP = { tokens: 300, share: 0.25 };

function barsExplained(run) {
  const reported = run.turns.some((turn) => turn.usage);
  if (run.imported) {
    const usage = reported
      ? "Server usage is the real size: it also covers what the log leaves out, often the system prompt and tools."
      : "The log reports no server usage.";
    return `Bars are estimates from the log, by ${run.ruler}. ${usage}`;
  }
  return `Bars are the local count of each request, by ${run.ruler}.${reported ? "" : " No server reported usage."}`;
}

function turnFigures(run, turn) {
  const row = (spec, name, value, share = "") =>
    el(spec, el("th", { scope: "row" }, name), el("td.number", value), el("td.number.muted", share));
  const share = (tokens) => `${Math.round((100 * tokens) / (turn.local || 1))}%`;
  const { usage } = turn;
  const times = Object.keys(TIMES).filter((kind) => kind in turn.times);
  const gap = unlogged(run, turn);
  return el(
    "table",
    el(
      "tbody",
      PARTS.map((name, at) => row("tr", key(name, name), figure(turn.parts[at]), share(turn.parts[at]))),
      row("tr.total", run.exact ? "Local count" : "Local estimate", figure(turn.local)),
      gap > 0 && row("tr", key("unlogged", "not in the log"), `≈ ${figure(gap)}`),
      row("tr.total", "Server usage", usage ? figure(usage.prompt_tokens) : "none"),
      usage?.cached_tokens != null && row("tr", "of it cached", figure(usage.cached_tokens)),
      usage && row("tr", "reply", figure(usage.completion_tokens)),
      usage && run.window && row("tr", "room in the window", figure(run.window - usage.prompt_tokens)),
      turn.counted_tokens != null && row("tr", "reply, counted locally", figure(turn.counted_tokens)),
      times.length > 0 && row("tr.total", "Time", seconds(sum(Object.values(turn.times)))),
      times.map((kind) => row("tr", key(timeClass(kind), TIMES[kind]), seconds(turn.times[kind]))),
      turn.first_token_seconds != null && row("tr", "first token after", seconds(turn.first_token_seconds)),
    ),
  );
}

/** `size` reads a message: as it was sent, or whole. */
function largestResult(run, numbers, size) {
  const results = numbers.filter((number) => run.messages[number].role === "tool");
  return largest(results, (number) => size(run.messages[number]));
}

/** Both sizes come from one source, or the difference would be that of two rulers. */
function growthOf(before, turn) {
  const reported = before.usage && turn.usage;
  return reported ? serverSize(turn) - serverSize(before) : turn.local - before.local;
}

/** What this request holds and the last did not, largest first. `find` goes to one of the messages. */
function whatWasAdded(run, number, find) {
  const [before, turn] = [run.turns[number - 2], run.turns[number - 1]];
  const tokens = (at) => run.messages[at].tokens;
  const added = [...turn.added].sort((one, other) => tokens(other) - tokens(one));
  const line = (label, size) => el("li", label, el("span.number.muted", approximate(run, figure(size))));
  const link = (at) => el("button.link.clip", { click: () => find(at) }, inBrief(run.messages[at]));
  const rest = added.slice(ADDED_SHOWN);
  const growth = before ? growthOf(before, turn) : 0;
  const unexplained = before && run.imported ? growth - (turn.local - before.local) : 0;
  const notable = unexplained > Math.max(NOTABLE_GAP.tokens, NOTABLE_GAP.share * Math.abs(growth));
  const title = before ? `${growth < 0 ? "−" : "+"}${counted(Math.abs(growth), "token")} since turn ${number - 1}` : "The first request holds";
  return el(
    "div.added",
    el("b", title),
    el(
      "ul",
      added.slice(0, ADDED_SHOWN).map((at) => line(link(at), tokens(at))),
      rest.length > 0 && line(el("span.muted", `and ${figure(rest.length)} smaller`), sum(rest.map(tokens))),
      turn.freed > 0 && line(el("span.muted", "older text that was cut"), -turn.freed),
      before && before.tools !== turn.tools && el("li", key("tools", "The tools changed")),
      notable && line(key("unlogged", "not in the log"), unexplained),
    ),
    turn.items.filter((item) => "compaction" in item).map((item) => transcriptItem(run, item)),
  );
}
