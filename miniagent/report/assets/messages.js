// Messages, and compactions as the messages that they took out and put in.

const PREVIEW = { lines: 6, characters: 500 };
const ROLES = { system: "System", user: "User", assistant: "Assistant", tool: "Result" };
const ORIGINS = {
  nudge: "asks for a better reply",
  wrap_up: "asks for an answer",
  check: "the check failed",
  briefing: "done for the model",
  steer: "typed during the job",
  undo: "undo or redo",
  shell: "the user's command",
  background: "background command",
  note: "stands for older turns",
  progress: "the model's checkpoint",
  filler: "filler for the template",
  discarded: "in place of a reply that was not kept",
};
const STATUSES = {
  failed: "failed",
  timed_out: "timed out",
  interrupted: "interrupted",
  refused: "refused",
  declined: "declined by the user",
  unasked: "nobody to approve it",
};
const SLOW_SECONDS = 1;

/** Long text starts as its first lines, which keeps a long history light. */
function textBlock(text) {
  const start = text.slice(0, PREVIEW.characters).split("\n", PREVIEW.lines).join("\n");
  if (text.length - start.length < 80) return el("pre", text);
  const [pre, button] = [el("pre"), el("button.link.more")];
  const show = (whole) => {
    pre.textContent = whole ? text : `${start} …`;
    button.textContent = whole ? "Show less" : `Show all ${figure(text.length)} characters`;
    button.setAttribute("aria-expanded", whole);
  };
  button.addEventListener("click", () => show(button.getAttribute("aria-expanded") === "false"));
  show(false);
  return Object.assign(el("div.text", pre, button), { expand: () => show(true) });
}

/** A call with its strings unescaped, which is how code is readable. */
function callText({ name, arguments: text }) {
  try {
    const parsed = JSON.parse(text);
    if (Object.getPrototypeOf(parsed) !== Object.prototype) return `${name} ${text}`;
    const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
    return [name, ...Object.entries(parsed).map(([field, value]) => `  ${field}: ${shown(value)}`)].join("\n");
  } catch {
    return `${name} ${text}`;
  }
}

/** A count that the page made, not the run: marked unless its ruler is exact, and the run's own. */
const approximate = (run, text, sampled = false) => (run.messages_exact && !sampled ? text : `≈ ${text}`);
const wholeTokens = (message) => message.output_tokens ?? message.tokens;
const roleOf = (message) => (message.synthetic && message.role === "user" ? "Harness" : ROLES[message.role]);

function sourceTag(message) {
  if (message.dropped) return "not kept";
  if (message.original !== undefined) return "rewritten";
  if (message.origin) return ORIGINS[message.origin] ?? message.origin;
  return message.synthetic && message.role !== "user" && "by the harness";
}

function resultTags({ status, exit_code: code, check_passed: passed }) {
  const words = status === "failed" && code != null ? `exit ${code}` : STATUSES[status];
  return [
    words && el("span.tag.bad", words),
    passed != null && el(passed ? "span.tag.good" : "span.tag.bad", passed ? "check passed" : "check failed"),
  ];
}

/** The text that a message was cut from, if it was. */
function wholeOf(run, message) {
  const original = run.messages[message.original];
  const output = message.output ?? original?.output;
  if (output) return [`Whole output (${figure(output.length)} characters)`, output];
  return original && ["The original", [original.text, ...(original.calls ?? []).map(callText)].join("\n")];
}

const aside = (spec, title, text) => text && folded(spec, title, () => el("pre", text));

/** With `sent`, only what was in the request, and as it stood there. */
function messageCard(run, number, { sent = false, reasoning = !sent } = {}) {
  const message = run.messages[number];
  const [tag, whole] = [sourceTag(message), wholeOf(run, message)];
  const uncut = run.messages[message.original] ?? message;
  const size = `${whole ? `${figure(wholeTokens(uncut))} → ` : ""}${counted(message.tokens, "token")}`;
  return el(
    "article.message",
    { "data-message": number },
    el(
      "div.head",
      el("b", key(message.role, roleOf(message))),
      tag && el("span.tag.warning", tag),
      message.result && resultTags(message.result),
      message.images && el("span.tag", counted(message.images, "image")),
      el("span.clip", message.about),
      el("span.number", message.seconds >= SLOW_SECONDS && `${seconds(message.seconds)} · `, approximate(run, size, uncut.output_sampled)),
    ),
    reasoning && aside("details", "Reasoning", message.reasoning),
    whole && aside("details.whole", ...whole),
    message.text.trim() && textBlock(message.text),
    message.calls?.map((call) => el("div.call", textBlock(sent ? `${call.name} ${call.arguments}` : callText(call)))),
  );
}

function messageList(run, numbers, { reasoning = false, first = [] } = {}) {
  const cards = numbers.map((number) => messageCard(run, number, { sent: true, reasoning }));
  return el("div.scroller.stack", { tabindex: 0 }, first, cards);
}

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

function beforeAndAfter(run, made) {
  const [before, after] = [contextAfter(run, made.step), contextAfter(run, made.step + 1)];
  const side = (title, verb, own, other) => {
    const shared = new Set(other);
    const changed = own.filter((number) => !shared.has(number));
    return el(
      "div",
      el("h3", `${title}: ${counted(own.length, "message")}, ${figure(changed.length)} ${verb}`),
      changed.length > 0 && messageList(run, changed),
    );
  };
  return el("div.columns", side("Before", "removed or cut", before, after), side("After", "new", after, before));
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

function openCompaction(at) {
  const row = document.getElementById(`compaction-${at}`);
  row.unfold();
  row.scrollIntoView();
  row.firstChild.focus();
}

/** One thing in the transcript. */
function transcriptItem(run, item) {
  if ("message" in item) return messageCard(run, item.message);
  if ("compaction" in item) {
    const made = run.compactions[item.compaction];
    const click = () => openCompaction(item.compaction);
    return el("button.link", { click }, key("mark", `Compacted (${made.layer}): ${sizeChange(made)} tokens`));
  }
  if ("sidechain" in item) {
    const { name, messages, peak } = run.sidechains[item.sidechain];
    const size = peak ? `, up to ${figure(peak)} tokens` : "";
    const title = `Sidechain, outside this context: ${name} (${counted(messages.length, "message")}${size})`;
    return folded("details.sidechain", title, () => el("div.stack", messages.map((at) => messageCard(run, at))));
  }
  if ("observed" in item) {
    const lines = ({ kind, question, answer }) => `${kind} ${JSON.stringify(question)}\n→ ${JSON.stringify(answer)}`;
    const kinds = [...new Set(item.observed.map(({ kind }) => kind))].join(", ");
    return aside("details.observed.muted", `Given to compaction from outside the history: ${kinds}`, item.observed.map(lines).join("\n\n"));
  }
  return el("div.muted", el("p", item.note), item.more && aside("details", ...item.more));
}
