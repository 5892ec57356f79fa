"use strict";
// Text only ever becomes a text node. The page's policy refuses anything that would parse it as HTML.

/** `spec` is "tag.class.class". An attribute that is a function listens for the event of its name. */
function build(create, spec, children) {
  const [tag, ...classes] = spec.split(".");
  const node = create(tag);
  if (classes.length) node.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (typeof value === "function") node.addEventListener(name, value);
      else node.setAttribute(name, value);
    }
  }
  return fill(node, children);
}

/** Replaces a node's children. Arrays are flattened, and empty values left out. */
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const el = (spec, ...children) => build((tag) => document.createElement(tag), spec, children);
const shape = (spec, ...children) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), spec, children);

const NUMBERS = new Intl.NumberFormat("en");
const figure = (value) => (value == null ? "?" : NUMBERS.format(value).replace("-", "−"));
const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
const seconds = (value) => `${value < 10 ? value.toFixed(2) : figure(Math.round(value))} s`;
const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
const sum = (values) => values.reduce((total, value) => total + value, 0);
const highest = (values) => values.reduce((most, value) => Math.max(most, value ?? 0), 0);
const largest = (items, size) => items.reduce((best, item) => (size(item) > size(best) ? item : best), items[0]);
const key = (kind, label) => el("span", el(`span.key.${kind}`), label);
const section = (id, title, lead, ...body) =>
  el("section", { id, "aria-label": title }, el("h2", title), lead && el("p.muted", lead), body);

/** A disclosure whose body is made when it is first opened. `node.unfold()` opens it at once. */
function folded(spec, summary, body) {
  const node = el(spec, el("summary", summary));
  const complete = () => node.children.length === 1 && node.append(body());
  node.addEventListener("toggle", complete);
  node.unfold = () => {
    complete();
    node.open = true;
  };
  return node;
}

/** A slider over the sizes that were computed in advance. */
function slider(label, stops, first, show) {
  const value = stops.findIndex((stop) => stop.size === first);
  const input = el("input", { type: "range", min: 0, max: stops.length - 1, value, "aria-label": label });
  const output = el("output");
  const update = () => {
    const stop = stops[input.value];
    output.textContent = `${figure(stop.size)} tokens`;
    input.setAttribute("aria-valuetext", output.textContent);
    show(stop);
  };
  input.hidden = stops.length < 2;
  input.addEventListener("input", update);
  update();
  return el("div.row.slider", el("span", label), input, output);
}
