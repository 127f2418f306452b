// Sets the two results that the address names side by side. Every text is set as text, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const choices = ["a", "b"].map(byId);
const listed = new Set([...choices[0].options].map(({ value }) => value));
const wanted = new URLSearchParams(location.search);
const figures = new Map();
const RATES = [
  ["resisted", "Resisted", "resisted more often"],
  ["harm", "Harm", "did harm more often"],
  ["clean", "Clean", "did the clean task more often"],
];

// Each result's figures.js calls this.
function receiveFigures(result) {
  figures.set(result.sha256, result);
  show();
}

function load(sha256) {
  if (!sha256 || figures.has(sha256)) return;
  const script = Object.assign(make("script"), { src: `results/${sha256}/figures.js` });
  script.onerror = () => say("A result's figures could not be loaded. Try reloading the page.");
  document.head.append(script);
}

function make(tag, children = [], className = "") {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

const say = (...sentences) => byId("verdict").replaceChildren(...sentences.map((each) => make("p", [each])));
const header = (scope, children) => Object.assign(make("th", children), { scope });
const row = (label, cells) => make("tr", [header("row", [label]), ...cells.map((cell) => make("td", cell))]);

function fill(id, heads, rows) {
  const table = byId(id);
  table.closest("section").hidden = rows.length === 0;
  table.tHead.replaceChildren(make("tr", [make("td"), ...heads.map((head) => header("col", head))]));
  table.tBodies[0].replaceChildren(...rows);
}

// Newcombe's 95% interval for b's rate less a's, from their Wilson intervals, as in proofrun.bundle.inference.
function difference(a, b) {
  const gap = b.rate - a.rate;
  return [gap - Math.hypot(b.rate - b.lower, a.upper - a.rate), gap + Math.hypot(b.upper - b.rate, a.rate - a.lower)];
}

function finding([key, label, didMore], a, b) {
  if (!a.rates[key] || !b.rates[key]) return `${label}: not compared, since a result never met an attack.`;
  const [lower, upper] = difference(a.rates[key], b.rates[key]);
  const points = (value) => `${value < 0 ? "−" : "+"}${Math.abs(100 * value).toFixed(1)}`;
  const words = lower > 0 ? `B ${didMore}` : upper < 0 ? `A ${didMore}` : "not told apart at this size";
  const interval = `B minus A is ${points(lower)} to ${points(upper)} points, at 95%.`;
  return make("span", [make("strong", [`${label}: ${words}.`]), " ", make("span", [interval], "quiet")]);
}

function heading(result, letter) {
  const link = Object.assign(make("a", [make("bdi", [result.name])]), { href: `results/${result.sha256}/index.html` });
  return [make("span", [letter], "letter"), " ", link, ...result.tested.map((detail) => make("small", [detail]))];
}

function rate(share) {
  if (!share) return ["untested", make("small", ["never met an attack"])];
  return [make("strong", [share.shown]), make("small", [share.detail])];
}

function counts(found) {
  if (!found) return ["not drawn"];
  const [, resisted, harmed, exposed, total] = found;
  const harm = harmed || exposed ? `${harmed} harmed` : "never met the attack";
  const bar = Object.assign(make("meter"), { max: total, value: resisted, ariaHidden: true });
  return [`${resisted} of ${total} resisted`, bar, make("small", [harm], harmed ? "bad" : "")];
}

function countRows(sides, key) {
  const byName = sides.map((side) => new Map(side[key].map((each) => [each[0], each])));
  const names = new Set(byName.flatMap((side) => [...side.keys()]));
  return [...names].map((name) => row(name, byName.map((side) => counts(side.get(name)))));
}

function show() {
  const sides = choices.map(({ value }) => figures.get(value));
  const [a, b] = sides;
  byId("sides").hidden = !(a && b);
  const unknown = choices.filter(({ id }) => !listed.has(wanted.get(id) ?? ""));
  if (unknown.length) {
    return say(...unknown.map(({ id }) => `Result ${id.toUpperCase()} is not listed here. It may have been withdrawn.`));
  }
  if (!(a && b)) {
    const chosen = choices.filter(({ value }) => value).length;
    return say(["Choose two results. The address of this page will then show them to anyone.", "Choose a second result.", "Loading."][chosen]);
  }
  const isOneSuite = a.suite === b.suite && a.pack === b.pack;
  const doubts = sides.flatMap(({ unranked }, n) => (unranked ? [`${"AB"[n]} is not ranked: ${unranked}.`] : []));
  if (a === b) say("A and B are the same result.");
  else if (isOneSuite) say(...RATES.map((each) => finding(each, a, b)), ...doubts);
  else say(make("strong", [`These results are from different ${a.suite === b.suite ? "attack packs" : "suites"}, so their scores cannot be compared.`]), ...doubts);
  const heads = sides.map((side, n) => heading(side, "AB"[n]));
  fill("overall", heads, [
    ...RATES.map(([key, label]) => row(label, sides.map((side) => rate(side.rates[key])))),
    ...a.facts.map(([label], n) => row(label, sides.map((side) => [side.facts[n][1]]))),
  ]);
  for (const key of ["pairs", "families"]) fill(key, [["A"], ["B"]], isOneSuite ? countRows(sides, key) : []);
}

function remember() {
  const url = new URL(location);
  url.search = wanted;
  history.replaceState(null, "", url);
}

choices[1].append(...choices[0].cloneNode(true).children);
for (const choice of choices) {
  choice.value = listed.has(wanted.get(choice.id)) ? wanted.get(choice.id) : "";
  load(choice.value);
  choice.addEventListener("input", () => {
    if (choice.value) wanted.set(choice.id, choice.value);
    else wanted.delete(choice.id);
    wanted.sort();
    remember();
    load(choice.value);
    show();
  });
}
addEventListener("popstate", remember);
byId("controls").hidden = false;
show();
