"use strict";
const PAGE = 100;
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const { verdicts, rows, works } = JSON.parse(one("#data").textContent);
const pictures = new Map(works);
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const folded = (text) => text.normalize().toLowerCase();
let shown = rows;
let start = 0;

// Children that are strings become text, never markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function line([verdict, source, probability, score, work, artist, note, thumbnail]) {
  const name = (text) => make("bdi", {}, text ?? "");
  const picture = (src, alt) => make("td", { className: "picture" }, src ? make("img", { src, alt }) : "");
  const number = (value) => make("td", { className: "number" }, value?.toFixed(3) ?? "");
  return make(
    "tr",
    {},
    make("td", {}, make("span", { className: `tag ${verdicts[verdict]}` }, verdicts[verdict].replace("_", " "))),
    make("td", {}, name(source), make("small", {}, name(note))),
    picture(thumbnail, "The upload"),
    picture(pictures.get(work), "The matched work"),
    make("td", {}, name(work)),
    make("td", {}, name(artist)),
    number(score),
    number(probability),
  );
}

function draw(from) {
  start = from;
  const end = Math.min(start + PAGE, shown.length);
  const [first, last, total] = [start + 1, end, shown.length].map((count) => count.toLocaleString("en"));
  one("tbody").replaceChildren(...shown.slice(start, end).map(line));
  one("#place").textContent = shown.length ? `${first} to ${last} of ${total}` : "No file fits these filters";
  one("#previous").disabled = start === 0;
  one("#next").disabled = end === shown.length;
}

function filter() {
  const wanted = new Set(all("#filters :checked").map((box) => Number(box.value)));
  const text = folded(one("[type=search]").value.trim());
  const named = ([, source, , , work, artist]) => [source, work, artist].some((name) => name && folded(name).includes(text));
  shown = rows.filter((row) => wanted.has(row[0]) && (!text || named(row)));
  draw(0);
}

function sortBy(heading) {
  const column = Number(heading.dataset.column);
  const descending = heading.ariaSort ? heading.ariaSort === "ascending" : heading.matches(".number");
  all("th").forEach((other) => other.removeAttribute("aria-sort"));
  heading.ariaSort = descending ? "descending" : "ascending";
  const order = (a, b) => (typeof a === "string" ? byName(a, b) : a - b) * (descending ? -1 : 1);
  // Empty cells come last either way.
  rows.sort(({ [column]: a }, { [column]: b }) => (a === null || b === null ? (a === null) - (b === null) : order(a, b)));
  filter();
}

all("th[data-column]").forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
one("#filters").addEventListener("input", filter);
one("#previous").addEventListener("click", () => draw(start - PAGE));
one("#next").addEventListener("click", () => draw(start + PAGE));
filter();
