// A table that is wider than its frame says so, since many browsers hide their scroll bars.

/** Returns the hint, which is shown only while there is something to scroll to. */
function sidewaysHint(frame) {
  const hint = Object.assign(document.createElement("p"), { className: "sideways", hidden: true });
  const update = () => {
    const beyond = frame.scrollWidth - frame.clientWidth;
    hint.hidden = beyond <= 1;
    hint.textContent = frame.scrollLeft < beyond - 1 ? "Scroll sideways for more columns →" : "← Scroll back for the first columns";
    frame.tabIndex = hint.hidden ? -1 : 0;
  };
  const observer = new ResizeObserver(() => requestAnimationFrame(update));
  for (const node of [frame, frame.firstElementChild]) observer.observe(node);
  frame.addEventListener("scroll", update);
  return hint;
}

function wide(table) {
  const frame = Object.assign(document.createElement("div"), { className: "wide" });
  frame.append(table);
  return [sidewaysHint(frame), frame];
}

for (const frame of document.querySelectorAll(".wide")) frame.before(sidewaysHint(frame));
