// Filters and sorts within each table, with the ranked results always first, and keeps the state in the address.
"use strict";

const FIRST_ROWS = { ranked: 10, unranked: 5 };
const controls = ["q", "tier", "sort"].map((id) => document.getElementById(id));
const [search, tier, sort] = controls;
const names = new Intl.Collator("en", { numeric: true });

// Case, accents, width and invisible joiners make no difference to a search.
const folded = (text) => text.normalize("NFKD").replace(/[\p{M}\p{Cf}]/gu, "").toLowerCase();

function read(row) {
  const parts = [...row.querySelectorAll(".who > :not(.why), .proof")].map((part) => part.textContent);
  return { row, name: parts[0], text: folded([...parts, row.dataset.submitter].join(" ")) };
}

const boards = [...document.querySelectorAll(".board")].map((section) => ({
  section,
  more: section.querySelector(".more"),
  pictures: section.querySelector(".pictures"),
  groups: [...section.querySelector(".results").tBodies].map((body) => ({ body, results: [...body.rows].map(read) })),
}));

// A number matches only a whole number, and a digest only from its start, or "7" would find nearly everything.
function matcher(word) {
  const digest = /^sha256:([0-9a-f]*)$|^([0-9a-f]{6,})$/.exec(word);
  const literal = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pattern = new RegExp(`${/^\d/.test(word) ? "(?<!\\d)" : ""}${literal}${/\d$/.test(word) ? "(?!\\d)" : ""}`);
  return ({ row, text }) => pattern.test(text) || (digest && row.dataset.sha256.startsWith(digest[1] ?? digest[2]));
}

function order(a, b) {
  if (sort.value === "name") return names.compare(a.name, b.name);
  return sort.value ? a.row.dataset[sort.value] - b.row.dataset[sort.value] : 0;
}

function show() {
  const tests = folded(search.value).split(/\s+/).filter(Boolean).map(matcher);
  if (tier.value) tests.push(({ row }) => row.dataset.tier === tier.value);
  let total = 0;
  for (const { section, more, pictures, groups } of boards) {
    const isOpen = more.getAttribute("aria-expanded") === "true";
    let [found, beyond] = [0, 0];
    for (const { body, results } of groups) {
      const matches = results.filter((result) => tests.every((test) => test(result))).sort(order);
      const first = tests.length ? matches : matches.slice(0, FIRST_ROWS[body.className]);
      const shown = new Set(isOpen ? matches : first);
      for (const result of results) result.row.hidden = !shown.has(result);
      body.prepend(...[...shown].map(({ row }) => row));
      body.hidden = shown.size === 0;
      found += matches.length;
      beyond += matches.length - first.length;
    }
    section.hidden = found === 0;
    more.hidden = beyond === 0;
    more.textContent = isOpen ? "Show fewer" : `Show all ${found} results`;
    if (pictures) pictures.hidden = tests.length > 0;
    total += found;
  }
  document.getElementById("count").textContent = `${total} result${total === 1 ? "" : "s"}`;
  document.getElementById("nothing").hidden = total > 0;
}

function remember() {
  const url = new URL(location);
  url.search = new URLSearchParams(controls.filter(({ value }) => value).map(({ id, value }) => [id, value]));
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
  for (const { more } of boards) {
    more.addEventListener("click", () => {
      more.setAttribute("aria-expanded", more.getAttribute("aria-expanded") === "false");
      show();
      if (more.getAttribute("aria-expanded") === "false") more.scrollIntoView({ block: "nearest" });
    });
  }
  // A link within the page adds a step to the history, and the step before it holds an older query.
  addEventListener("popstate", remember);
  document.getElementById("controls").hidden = false;
  show();
}
