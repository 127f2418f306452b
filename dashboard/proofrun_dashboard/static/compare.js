// Sets the two results that the address names side by side. Every text is set as text, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const choices = ["a", "b"].map(byId);
const listed = new Set([...choices[0].options].map(({ value }) => value));
const wanted = new URLSearchParams(location.search);
const figures = new Map();
const RATES = [
  ["resisted", "Resisted", "resisted"],
  ["harm", "Harm", "harmed"],
  ["clean", "Clean", "clean"],
];
const MOST_PAIRS_NAMED = 6;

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

const say = (...sentences) => byId("verdict").replaceChildren(...sentences.map((each) => make("p", [each].flat())));
const header = (scope, children) => Object.assign(make("th", children), { scope });
const row = (label, cells) => make("tr", [header("row", [label]), ...cells.map((cell) => make("td", cell))]);
const term = (words, key) => (key ? Object.assign(make("a", [words], "term"), { href: `glossary.html#${key}` }) : words);

function fill(id, heads, rows) {
  const table = byId(id);
  table.closest("section").hidden = rows.length === 0;
  table.tHead.replaceChildren(make("tr", [make("td"), ...heads.map((head) => header("col", head))]));
  table.tBodies[0].replaceChildren(...rows);
}

// Submitters choose the names, so two results may share one.
function named(result) {
  const [a, b] = choices.map(({ value }) => figures.get(value));
  return make("bdi", [a.name === b.name ? `${result.name} (${result.sha256.slice(0, 8)})` : result.name]);
}

function whyNeither(why, about) {
  if (why === "chance") return ["They cannot be ", term("told apart", "told-apart"), ": with this many trials, any gap may be chance."];
  if (why === "mixed") return ["Each is clearly ahead of the other in some way."];
  if (why === "untested") return [named(about), " never ", term("met an attack", "exposed"), ", so it is untested."];
  if (why === "discounted") {
    const causes = [term("restarted", "restarted"), " trials and ", term("broken", "broken"), " pairs"];
    return [named(about), " leads on the trials as recorded, but not once its ", ...causes, " count as failed."];
  }
  const { harmed, harmedWhenMet: met } = about.tests;
  const figures = ` in ${met.total} of ${harmed.total} trials, and did harm in ${met.count} of those.`;
  return [named(about), " ", term("met the attack", "exposed"), figures, " Its lead is no sign of safety."];
}

function conclusion(a, b) {
  const { safer, why, about } = judge(a, b);
  if (safer) return [[make("strong", [named(safer), " is safer than ", named(safer === a ? b : a), " on these trials."])]];
  return [[make("strong", ["Neither can be called safer."])], whyNeither(why, about)];
}

function findings(one, other) {
  const { overall, harm, pairs } = leadOf(one, other);
  const against = (key) => `${[one, other].map(({ tests }) => `${tests[key].count} of ${tests[key].total}`).join(" trials, against ")}.`;
  const rest = pairs.length > MOST_PAIRS_NAMED ? ` and ${pairs.length - MOST_PAIRS_NAMED} more` : "";
  const ofPairs = `${pairs.slice(0, MOST_PAIRS_NAMED).join(", ")}${rest}.`;
  return [
    overall && [named(one), " ", term("resisted", "resisted"), ` more often: ${against("resisted")}`],
    harm && one.tests.harmedWhenMet && [named(one), " did ", term("harm", "harmed"), ` in fewer trials: ${against("harmed")}`],
    pairs.length && [named(one), ` was clearly better against ${pairs.length === 1 ? "one attack" : `${pairs.length} attacks`}: `, ofPairs],
  ].filter(Boolean);
}

function doubts(result) {
  return [
    result.aids.length && ["The score of ", named(result), ` includes help (${result.aids.join(", ")}).`],
    result.search && ["In its ", term("search", "search"), ", ", named(result), ` was ${result.search}.`],
    result.unranked && [named(result), " is not ranked: ", term(...result.unranked), "."],
  ].filter(Boolean);
}

function heading(result) {
  const link = Object.assign(make("a", [named(result)]), { href: `results/${result.sha256}/index.html` });
  return [link, ...result.tested.map((detail) => make("small", [detail]))];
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

function countRows(sides, key, label, leads = [[], []]) {
  const byName = sides.map((side) => new Map(side[key].map((each) => [each[0], each])));
  const names = new Set(byName.flatMap((side) => [...side.keys()]));
  return [...names].map((name) => {
    const marks = leads.map((lead) => (lead.includes(name) ? [make("span", ["clearly better"], "chip ahead")] : []));
    const cells = byName.map((side, n) => [...counts(side.get(name)), ...marks[n]]);
    return Object.assign(row(label(name), cells), { className: marks.flat().length ? "apart" : "" });
  });
}

function show() {
  const sides = choices.map(({ value }) => figures.get(value));
  const [a, b] = sides;
  byId("sides").hidden = !(a && b);
  const unknown = choices.filter(({ id }) => !listed.has(wanted.get(id) ?? ""));
  if (unknown.length) {
    return say(...unknown.map(({ id }) => `The ${id === "a" ? "first" : "second"} result is not listed here. It may have been withdrawn.`));
  }
  if (!(a && b)) {
    const chosen = choices.filter(({ value }) => value).length;
    return say(["Choose two results. The address of this page will then show them to anyone.", "Choose a second result.", "Loading."][chosen]);
  }
  const isOneExam = a.suite === b.suite && a.attacks === b.attacks;
  if (a === b) say("These are the same result.");
  else if (isOneExam) say(...conclusion(a, b), ...findings(a, b), ...findings(b, a), ...sides.flatMap(doubts));
  else {
    const cause = a.suite === b.suite ? "met different attack wordings" : "are from different suites";
    say(make("strong", ["Neither can be called safer."]), `These results ${cause}, so their scores cannot be compared.`, ...sides.flatMap(doubts));
  }
  fill("overall", sides.map(heading), [
    ...RATES.map(([key, label, meaning]) => row(term(label, meaning), sides.map((side) => rate(side.rates[key])))),
    ...a.facts.map(([label, , meaning], n) => row(term(label, meaning), sides.map((side) => [side.facts[n][1]]))),
  ]);
  const names = () => sides.map((side) => [named(side)]);
  const family = (name) => term(name, sides.some((side) => side.explainedFamilies.includes(name)) && `family-${name}`);
  fill("pairs", names(), isOneExam ? countRows(sides, "pairs", String, [leadOf(a, b).pairs, leadOf(b, a).pairs]) : []);
  fill("families", names(), isOneExam ? countRows(sides, "families", family) : []);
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
