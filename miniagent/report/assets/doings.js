// What miniagent did for the model, and where the time went.

const TIMES = {
  prompt: "reading the prompt",
  thinking: "thinking",
  answer: "writing the answer",
  tools: "calls",
  checks: "the check",
  summaries: "summaries",
  other_requests: "requests, not split",
};
const timeClass = (kind) => `time-${kind}`;

function actionsSection(run, explorer) {
  const when = ({ turn, before }) => (turn > run.turns.length ? "After the last turn" : `${before ? "Before" : "After"} turn ${turn}`);
  const rows = run.actions.map((action, at) => {
    const original = run.messages[action.message];
    const isOwnMessage = original?.origin && original.sent;
    const click = () => (original ? explorer.goTo(action.message) : explorer.goToTurn(action.turn));
    const above = run.actions[at - 1];
    const sameTime = above && when(above) === when(action);
    const sameAction = sameTime && above.action === action.action;
    return el(
      "li",
      el("b", !sameTime && when(action)),
      el("span", !sameAction && [action.action, action.rule && el("code.muted", ` ${action.rule}`)]),
      el("button.link.clip", { click }, action.detail),
      el("span.number.muted", isOwnMessage && approximate(run, counted(run.messages[original.sent.as].tokens, "token"))),
    );
  });
  const lead = "What miniagent did unasked, with the name of its rule and the tokens that the model got for it.";
  return rows.length > 0 && section("actions", "The finder and the coach", lead, el("ul.actions", rows));
}

function timeSection(run, explorer) {
  const [kinds, total] = [Object.keys(run.times), sum(Object.values(run.times))];
  if (!total) return null;
  const legend = kinds.map((kind) =>
    key(timeClass(kind), [`${TIMES[kind]} `, el("b", seconds(run.times[kind])), ` (${Math.round((100 * run.times[kind]) / total)}%)`]),
  );
  const spent = run.turns.map((turn) => sum(Object.values(turn.times)));
  const options = { label: "Seconds in each turn", unit: "seconds", height: 170, turns: run.turns.length, top: highest(spent) };
  const plot = chart(options, (scales) => [null, stackedBars(run, scales, kinds.map(timeClass), (turn, part) => turn.times[kinds[part]] ?? 0)]);
  plot.addEventListener("click", (event) => explorer.goToTurn(plot.turnAt(event)));
  const unsplit = run.times.other_requests ? " A request is not split if it failed, was not streamed, or was recorded before 0.3.0." : "";
  const lead = `The trace records ${seconds(total)} in all.${unsplit}`;
  return section("time", "Where the time went", lead, el("div.row.legend", legend), plot);
}
