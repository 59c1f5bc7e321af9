"use strict";
const svg = document.documentElement;
const byId = (id) => document.getElementById(id);
const { header, margin, padding, character } = Object.fromEntries(
  Object.entries(byId("frames").dataset).map(([name, value]) => [name, Number(value)]),
);

// In the order of the document: each frame comes before those that rest on it.
const frames = Array.from(byId("frames").children, (group) => {
  const [title, rect, text] = group.children;
  const [depth, left, weight] = group.dataset.at.split(" ").map(Number);
  const details = title.textContent;
  return { group, rect, text, depth, left, weight, details, name: details.slice(0, details.lastIndexOf(" (")) };
});
const frameOf = new Map(frames.map((frame) => [frame.group, frame]));
const all = frames[0];
let focus = all;

const overlaps = (a, b) => a.left < b.left + b.weight && b.left < a.left + a.weight;

function fit(name, width) {
  const room = Math.floor((width - 2 * padding) / character);
  if (room < 3) return "";
  const characters = Array.from(name);
  return characters.length <= room ? name : characters.slice(0, room - 1).join("") + "…";
}

function draw() {
  const scale = (pane.clientWidth - 2 * margin) / focus.weight;
  for (const frame of frames) {
    const isBelow = frame.depth < focus.depth;
    const width = (isBelow ? focus : frame).weight * scale;
    if (frame.group.classList.toggle("hidden", !overlaps(frame, focus))) continue;
    const x = margin + (isBelow ? 0 : (frame.left - focus.left) * scale);
    frame.group.classList.toggle("below", isBelow);
    frame.rect.setAttribute("x", x);
    frame.rect.setAttribute("width", width > 4 ? width - 1 : width);
    frame.text.setAttribute("x", x + padding);
    frame.text.textContent = fit(frame.name, width);
  }
}

function zoom(frame) {
  focus = frame;
  svg.classList.toggle("zoomed", focus !== all);
  draw();
  search();
}

// A name matches if it holds the text as typed, or the text as a regular expression. Capitals make case matter.
function matcher(query) {
  const ignoresCase = query === query.toLowerCase();
  const holds = (name) => (ignoresCase ? name.toLowerCase() : name).includes(query);
  try {
    const pattern = new RegExp(query, ignoresCase ? "i" : "");
    return (name) => holds(name) || pattern.test(name);
  } catch {
    return holds;
  }
}

function search() {
  const matches = matcher(input.value);
  let [total, inFocus, counted] = [0, 0, 0];
  for (const frame of frames) {
    const isMatch = input.value !== "" && frame !== all && matches(frame.name);
    // A match that rests on another adds nothing.
    if (frame.group.classList.toggle("match", isMatch) && frame.left >= counted) {
      counted = frame.left + frame.weight;
      total += frame.weight;
      if (overlaps(frame, focus)) inFocus += Math.min(frame.weight, focus.weight);
    }
  }
  const percent = (part, whole) => `${((100 * part) / whole.weight).toFixed(2)}%`;
  const zoomed = focus === all ? "" : `, ${percent(inFocus, focus)} of the zoom`;
  byId("matched").textContent = input.value === "" ? "" : `Matched: ${percent(total, all)}${zoomed}`;
  input.classList.toggle("invalid", input.value !== "" && total === 0);
}

function create(parent, namespace, name, attributes) {
  const element = parent.appendChild(document.createElementNS(namespace, name));
  for (const [attribute, value] of Object.entries(attributes)) element.setAttribute(attribute, value);
  return element;
}
const embed = (name, attributes, place) =>
  create(create(svg, svg.namespaceURI, "foreignObject", place), "http://www.w3.org/1999/xhtml", name, attributes);

const searchPlace = { x: "100%", y: 6, width: 240, height: 22, transform: `translate(${-240 - margin})` };
const input = embed("input", { id: "search", placeholder: "Search (press /)", spellcheck: false }, searchPlace);
input.value = new URLSearchParams(location.search).get("s") ?? "";

// Deep stacks make a tall picture, so the frames scroll below the header.
const pane = embed("div", { id: "pane" }, { y: header, width: "100%", height: "100%" });
const canvas = create(pane, svg.namespaceURI, "svg", { width: "100%", height: svg.getAttribute("height") - header });
pane.style.height = `calc(100% - ${header}px)`;
canvas.appendChild(byId("frames")).setAttribute("transform", `translate(0 ${-header})`);
svg.removeAttribute("viewBox");
svg.setAttribute("width", "100%");
// A page that embeds the graph sizes it by its height.
if (window.parent === window) svg.setAttribute("height", "100%");

const frameAt = (event) => frameOf.get(event.target.parentNode);
byId("frames").addEventListener("click", (event) => zoom(frameAt(event)));
byId("frames").addEventListener("mouseover", (event) => (byId("details").textContent = frameAt(event).details));
byId("frames").addEventListener("mouseout", () => (byId("details").textContent = ""));
byId("reset").addEventListener("click", () => zoom(all));
input.addEventListener("input", search);
addEventListener("resize", draw);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    input.value = "";
    input.blur();
    zoom(all);
  } else if ((event.key === "/" && event.target !== input) || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
    event.preventDefault();
    input.focus();
    input.select();
  }
});

zoom(all);
pane.scrollTop = all.rect.getAttribute("y") - header;
