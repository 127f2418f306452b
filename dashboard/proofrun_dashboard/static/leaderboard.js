// Filters and sorts within each table, with the ranked results always first, and keeps the state in the address.
"use strict";

const FIRST_ROWS = { ranked: 25, unranked: 5 };
const controls = ["q", "tier", "sort"].map((id) => document.getElementById(id));
const [search, tier, sort] = controls;
const names = new Intl.Collator("en", { numeric: true });

// Case, width and invisible characters make no difference to a search. Nor do the marks that writers often leave out,
// such as accents. Other marks make another letter, as in ガ and カ.
const OPTIONAL_MARKS = /(?<=[\p{sc=Latin}\p{sc=Greek}\p{sc=Arabic}\p{sc=Hebrew}])\p{M}+/gu;
const folded = (text) => text.normalize("NFKD").replace(/\p{DI}/gu, "").replace(OPTIONAL_MARKS, "").toLowerCase().normalize("NFC");

function read(row) {
  const parts = [...row.querySelectorAll(".who > :not(.why), .proof")].map((part) => part.textContent);
  const suite = folded(row.closest(".board").dataset.suite);
  return { row, suite, name: parts[0], text: folded([...parts, row.dataset.submitter].join(" ")) };
}

const boards = [...document.querySelectorAll(".board")].map((section) => ({
  section,
  anchor: section.querySelector("h2").id,
  more: section.querySelector(".more"),
  pictures: section.querySelector(".pictures"),
  groups: [...section.querySelector(".results").tBodies].map((body) => ({ body, results: [...body.rows].map(read) })),
}));

// A number matches only a whole number, and a digest only from its start, or "7" would find nearly everything.
function matcher(word) {
  const digest = /^sha256:([0-9a-f]*)$|^([0-9a-f]{6,})$/.exec(word);
  const literal = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pattern = new RegExp(`${/^\d/.test(word) ? "(?<!\\d)" : ""}${literal}${/\d$/.test(word) ? "(?!\\d)" : ""}`);
  const mayNameSuite = /\D/.test(word); // A bare number would match a suite's version, and so its every row.
  return ({ row, text, suite }) =>
    pattern.test(text) ||
    (mayNameSuite && pattern.test(suite)) ||
    (digest && row.dataset.sha256.startsWith(digest[1] ?? digest[2]));
}

// "pending" is no step of the ladder, so it finds only itself.
function hasTier({ row }) {
  const ladder = [...tier.options].map(({ value }) => value);
  if (tier.value === "pending") return row.dataset.tier === "pending";
  return ladder.indexOf(row.dataset.tier.replace("pending", "self-attested")) <= tier.selectedIndex;
}

const isOpen = (more) => more.getAttribute("aria-expanded") === "true";

function order(a, b) {
  if (sort.value === "name") return names.compare(a.name, b.name);
  return sort.value ? a.row.dataset[sort.value] - b.row.dataset[sort.value] : 0;
}

function show() {
  const tests = folded(search.value).split(/\s+/).filter(Boolean).map(matcher);
  if (tier.value) tests.push(hasTier);
  let total = 0;
  for (const { section, more, pictures, groups } of boards) {
    let [found, beyond] = [0, 0];
    for (const { body, results } of groups) {
      const matches = results.filter((result) => tests.every((test) => test(result))).sort(order);
      // No unranked row is shown while a ranked one is folded away.
      const first = tests.length ? matches : matches.slice(0, beyond ? 0 : FIRST_ROWS[body.className]);
      const [matching, shown] = [new Set(matches), new Set(isOpen(more) ? matches : first)];
      for (const result of results) {
        result.row.hidden = !matching.has(result);
        result.row.classList.toggle("folded", !shown.has(result));
      }
      body.prepend(...matches.map(({ row }) => row));
      body.hidden = matches.length === 0;
      found += matches.length;
      beyond += matches.length - first.length;
    }
    section.hidden = found === 0;
    more.hidden = beyond === 0;
    more.textContent = isOpen(more) ? "Show fewer" : `Show all ${found} results`;
    if (pictures) pictures.hidden = tests.length > 0;
    total += found;
  }
  document.getElementById("count").textContent = `${total} result${total === 1 ? "" : "s"}`;
  document.getElementById("nothing").hidden = total > 0;
}

function remember() {
  const url = new URL(location);
  url.search = new URLSearchParams(controls.filter(({ value }) => value).map(({ id, value }) => [id, value]));
  for (const { anchor, more } of boards) if (isOpen(more)) url.searchParams.append("all", anchor);
  history.replaceState(null, "", url);
}

if (search) {
  const state = new URLSearchParams(location.search);
  for (const control of controls) {
    control.value = state.get(control.id) ?? "";
    if (control.selectedIndex === -1) control.value = "";
    control.addEventListener("input", () => {
      show();
      remember();
    });
  }
  for (const { anchor, more } of boards) {
    more.setAttribute("aria-expanded", state.getAll("all").includes(anchor));
    more.addEventListener("click", () => {
      more.setAttribute("aria-expanded", !isOpen(more));
      show();
      remember();
      if (!isOpen(more)) more.scrollIntoView({ block: "nearest" });
    });
  }
  // A link within the page adds a step to the history, and the step before it holds an older query.
  addEventListener("popstate", remember);
  document.getElementById("controls").hidden = false;
  show();
}
