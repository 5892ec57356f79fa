// One turn's request. Python rebuilt its body with the code that sent it, and compared the hashes.

const PIECES = { ...ROLES, tools: "Tools", options: "Other fields" };
const UNNAMED_FIELDS = ["", "content", "text"];

function piecesOf(run, number) {
  let pieces = [];
  for (const { body } of run.turns.slice(0, number)) if (body) pieces = pieces.slice(0, body.same).concat(body.rest);
  return pieces;
}

function pieceCard(run, number) {
  const { role, fields, tokens } = run.pieces[number];
  const rows = [];
  for (const [kind, name, value] of fields) {
    const text = typeof value === "number" ? run.messages[value].text : value;
    if (kind === "text") {
      rows.push(el("div.field", !UNNAMED_FIELDS.includes(name) && el("span.muted", name), textBlock(text)));
    } else {
      if (!rows.at(-1)?.matches(".labels")) rows.push(el("div.labels.muted"));
      rows.at(-1).append(el("span", `${name}: ${text}`));
    }
  }
  const isKnown = Object.hasOwn(PIECES, role);
  const size = tokens != null && el("span.number", approximate(run, counted(tokens, "token")));
  const head = el("div.head", el("b", key(isKnown ? role : "template", isKnown ? PIECES[role] : role)), size);
  return el("article.message.piece", { "data-role": role }, head, rows);
}

function bodyExplained({ matches }) {
  if (matches === false) return el("p.warning", "This is not the request that was sent: it does not rebuild to its recorded hash.");
  const proof = matches ? "Its hash is the one that was recorded." : "It is redacted, and its other fields are left out.";
  return el("p.muted", `The request as it was sent, before the server's chat template. ${proof}`);
}

function requestAsSent(run, number) {
  const turn = run.turns[number - 1];
  if (!turn.body) {
    const tools = run.toolsets[turn.tools];
    const caveat = run.imported ? "Rebuilt from the log. The agent may have sent more than it logged." : "The request cannot be rebuilt, so these are its messages alone.";
    return messageList(
      el("p.muted", caveat),
      tools && el("article.message", el("div.head", el("b", key("tools", "Tools"))), textBlock(tools)),
      contextAfter(run, turn.step).map((at) => messageCard(run, at)),
    );
  }
  const cards = piecesOf(run, number).map((at) => pieceCard(run, at));
  if (turn.body.same) cards.splice(turn.body.same, 0, el("p.caption.divider", "Up to here it is the same as the request before"));
  return messageList(bodyExplained(turn.body), cards);
}
