// Compactions, as the messages that they took out and put in.

const ROLES_NAMED = 3; // of unchanged messages in a row. More are only counted
const CARDS_OPEN = 2; // a side with more changed messages than this shows a line for each

/** The numbers of the messages in the context after so many of the run's steps. */
function contextAfter(run, steps) {
  let context = [];
  for (const step of run.steps.slice(0, steps)) {
    if (!step.changes) context.push(step);
    for (const { start, stop, messages } of [...(step.changes ?? [])].reverse()) {
      context = context.slice(0, start).concat(messages, context.slice(stop));
    }
  }
  return context;
}

/** A text's first words, without the tag that a harness may have put around it. */
const opening = (text) => text.slice(0, 120).replace(/^(<[\w-]+>|\[miniagent\])\s*/, "");

function inBrief(message) {
  if (message.rule === "finder" && message.about) return key(message.role, `Finder: ${message.about.replace(/^\S+ /, "")}`);
  const words = message.about ?? (opening(message.text) || message.calls?.map((call) => call.name).join(", ") || "");
  return key(message.role, `${roleOf(message)}: ${words}`);
}

function messageLine(run, number) {
  const message = run.messages[number];
  const size = el("span.number.muted", approximate(run, figure(message.tokens)));
  return folded("details.line", [el("span.clip", inBrief(message)), size], () => messageCard(run, number));
}

/** A whole context in its order. Messages that stay as they are take one line together. */
function contextSide(run, title, tokens, numbers, isChanged, verb) {
  const groups = [];
  for (const number of numbers) {
    if (groups.at(-1)?.changed === isChanged(number)) groups.at(-1).numbers.push(number);
    else groups.push({ changed: isChanged(number), numbers: [number] });
  }
  const changed = numbers.filter(isChanged).length;
  const rows = groups.map((group) => {
    const lines = () => group.numbers.map((number) => messageLine(run, number));
    if (group.changed) return changed > CARDS_OPEN ? el("div.changed", lines()) : el("div.changed.stack", group.numbers.map((number) => messageCard(run, number)));
    const size = approximate(run, figure(sum(group.numbers.map((number) => run.messages[number].tokens))));
    const roles = group.numbers.map((number) => roleOf(run.messages[number]).toLowerCase());
    const what = roles.length > ROLES_NAMED ? counted(roles.length, "message") : roles.join(", ");
    const summary = [el("span.clip", `Unchanged: ${what}`), el("span.number", size)];
    return folded("details.line.muted", summary, () => el("div", lines()));
  });
  const heading = el("div.row.spread", el("h3", `${title}: ${tokens} tokens`), el("span.muted", `${counted(numbers.length, "message")}, ${figure(changed)} ${verb}`));
  return el(`div.${title.toLowerCase()}`, heading, messageList(rows));
}

function beforeAndAfter(run, made) {
  const shown = (steps) => contextAfter(run, steps).filter((number) => !run.messages[number].hidden);
  const [before, after] = [shown(made.step), shown(made.step + 1)];
  const [old, kept, instead] = [before, after, made.instead].map((numbers) => new Set(numbers));
  const tokens = (value) => `${made.estimated ? "≈ " : ""}${figure(value)}`;
  return el(
    "div.columns",
    contextSide(run, "Before", tokens(made.before), before, (number) => !kept.has(number), "removed or cut"),
    contextSide(run, "After", tokens(made.after), after, (number) => !old.has(number) || instead.has(number), "in their place"),
  );
}

const whenMade = (run, made) => (made.turn > run.turns.length ? "After the last turn" : `Before turn ${made.turn}`);
const sizeChange = (made) => `${made.estimated ? "≈ " : ""}${figure(made.before)} → ${figure(made.after)}`;

function compactionsSection(run) {
  const top = highest(run.compactions.flatMap((made) => [made.before, made.after])) || 1;
  const rows = run.compactions.map((made, at) => {
    const [meter, left] = [el("div.meter"), el("span")];
    meter.style.width = `${(100 * (made.before ?? 0)) / top}%`;
    left.style.width = `${Math.min(100, (100 * (made.after ?? 0)) / (made.before || 1))}%`;
    const summary = [
      el("b", whenMade(run, made)),
      el("span.clip", made.layer),
      el("div", fill(meter, left)),
      el("span", sizeChange(made)),
      el("span.muted", made.what),
    ];
    const row = folded("details.compaction", summary, () => beforeAndAfter(run, made));
    row.id = `compaction-${at}`;
    return row;
  });
  const lead = rows.length ? "Tokens before and after. Open one to see what went, and what took its place." : "None in this run.";
  return section("compactions", "Compactions", lead, rows.length > 0 && el("div.compactions", rows));
}

function compactionThatWrote(run, number, turn) {
  const wrote = (made) => run.steps[made.step].changes.some(({ messages }) => messages.includes(number));
  return run.compactions.findLastIndex((made) => made.turn <= turn && wrote(made));
}

function openCompaction(at) {
  const row = document.getElementById(`compaction-${at}`);
  row.unfold();
  row.scrollIntoView();
  row.firstChild.focus();
}
