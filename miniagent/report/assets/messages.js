// Messages, and the other things in a transcript.

const PREVIEW = { lines: 6, characters: 500 };
const NOTE_PREVIEW = { lines: 3, characters: 220 }; // of each section
const ROLES = { system: "System", user: "User", assistant: "Assistant", tool: "Result" };
const ORIGINS = {
  nudge: "nudge",
  wrap_up: "asks for an answer",
  check: "the check failed",
  briefing: "read for the model",
  taken_back: "edits taken back",
  steer: "typed during the job",
  undo: "undo or redo",
  shell: "the user's command",
  background: "background command",
  note: "stands for older turns",
  progress: "the model's checkpoint",
  filler: "filler for the template",
  discarded: "in place of a reply that was not kept",
};
const READERS = { finder: "added by the finder", "named-files": "named in the request", skills: "skills" };
const STATUSES = {
  failed: "failed",
  timed_out: "timed out",
  interrupted: "interrupted",
  refused: "refused",
  declined: "declined by the user",
  unasked: "nobody to approve it",
};
const SLOW_SECONDS = 1;

function firstLines(text, { lines, characters } = PREVIEW) {
  const start = text.slice(0, characters).split("\n", lines).join("\n");
  return start === text ? text : `${start} …`;
}

const startOfEachSection = (note) => note.split(/\n\n(?=## )/).map((part) => firstLines(part, NOTE_PREVIEW)).join("\n\n");

/** Long text starts as its first lines, which keeps a long history light. */
function textBlock(text, shorten = firstLines) {
  const start = shorten(text);
  if (text.length - start.length < 80) return el("pre", text);
  const [pre, button] = [el("pre"), el("button.link.more")];
  const show = (whole) => {
    pre.textContent = whole ? text : start;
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

function roleOf(message) {
  if (message.origin === "note") return "Note";
  return message.synthetic && message.role !== "tool" && message.role !== "system" ? "Harness" : ROLES[message.role];
}

function sourceTag(message) {
  if (message.dropped) return "not kept";
  if (message.restarts) return "a fresh start";
  if (message.origin === "briefing") return READERS[message.rule] ?? ORIGINS.briefing;
  if (message.origin) return ORIGINS[message.origin] ?? message.origin;
  return message.synthetic && roleOf(message) !== "Harness" && "by the harness";
}

function resultTags({ status, exit_code: code, check_passed: passed }) {
  const words = status === "failed" && code != null ? `exit ${code}` : STATUSES[status];
  return [
    words && el("span.tag.bad", words),
    passed != null && el(passed ? "span.tag.good" : "span.tag.bad", passed ? "check passed" : "check failed"),
  ];
}

const aside = (spec, title, text) => text && folded(spec, title, () => el("pre", text));
const wholeText = (message) => [message.text, ...(message.calls ?? []).map(callText)].filter(Boolean).join("\n");
const originalOf = (run, message) => run.messages[message.original] ?? message;

/** The longer texts that a message was cut from, longest first. */
function longerForms(original, message) {
  const sized = (title, text) => aside("details.whole", `${title} (${counted(text.length, "character")})`, text);
  return [original.output && sized("The whole output", original.output), original !== message && sized("Before compaction", wholeText(original))];
}

function cardHead(run, message, ...tags) {
  const [original, tag, about] = [originalOf(run, message), sourceTag(message), message.about ?? message.typed];
  const wasCut = original !== message || original.output;
  const size = `${wasCut ? `${figure(wholeTokens(original))} → ` : ""}${counted(message.tokens, "token")}`;
  return el(
    "div.head",
    el("b", key(message.role, roleOf(message))),
    tag && el("span.tag.warning", tag),
    original.rule && message.origin !== "briefing" && el("span.tag", `rule: ${original.rule}`),
    message.result && resultTags(message.result),
    message.images && el("span.tag", counted(message.images, "image")),
    tags,
    about && el("span.clip", about),
    el("span.number", original.seconds >= SLOW_SECONDS && `${seconds(original.seconds)} · `, approximate(run, size, original.output_sampled)),
  );
}

const cardBody = (message) => [
  message.text.trim() && textBlock(message.text, message.origin === "note" ? startOfEachSection : firstLines),
  message.calls?.map((call) => el("div.call", textBlock(callText(call)))),
];

/** One form of a message, as it stands in some context. */
function messageCard(run, number) {
  const message = run.messages[number];
  return el("article.message", { "data-message": number }, cardHead(run, message), longerForms(originalOf(run, message), message), cardBody(message));
}

/** What compactions did to a message after the model had it, or instead of sending it. */
function laterCuts(run, original) {
  const cuts = (original.cuts ?? []).filter(({ compaction }) => original.reply || run.compactions[compaction].turn > (original.sent?.turn ?? 0));
  const link = ({ compaction, to }) => {
    const made = run.compactions[compaction];
    const what = to == null ? "Removed" : run.messages[to] === original ? "Restored" : `Cut to ${approximate(run, counted(run.messages[to].tokens, "token"))}`;
    return el("button.link", { click: () => openCompaction(compaction) }, `${what} ${whenMade(run, made).toLowerCase()} (${made.layer})`);
  };
  return cuts.length > 0 && el("div.row.cuts", cuts.map(link));
}

/** A reply as it joined the history, and any other message as the model first got it. */
function transcriptCard(run, number) {
  const original = run.messages[number];
  const { sent, reply } = original;
  const message = sent && !reply ? run.messages[sent.as] : original;
  const longer = longerForms(original, message).filter(Boolean);
  const isUnsent = !sent && !reply && original.role !== "assistant";
  const tags = [
    original.taken_back != null && el("span.tag.bad", `taken back after turn ${original.taken_back}`),
    original.left_out && el("span.tag.warning", "words left out"),
    isUnsent && el("span.tag", "never sent"),
  ];
  const caption = sent ? `As the model got it in turn ${sent.turn}` : "As it joined the history";
  return el(
    "article.message",
    { "data-message": number },
    cardHead(run, message, tags),
    aside("details", "Reasoning", original.reasoning),
    aside("details.received", "As the model wrote it", original.received),
    longer,
    longer.length > 0 && el("p.caption", caption),
    el("div.body", cardBody(message)),
    original.left_out && el("div.left-out", el("p.caption", "The model wrote this too, and it was left out of the history"), textBlock(original.left_out)),
    laterCuts(run, original),
  );
}

const messageList = (...cards) => el("div.scroller.stack", { tabindex: 0 }, cards);

/** One thing in the transcript. */
function transcriptItem(run, item) {
  if ("message" in item) return transcriptCard(run, item.message);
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
