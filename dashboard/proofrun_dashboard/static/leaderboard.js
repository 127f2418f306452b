// Filters and sorts within each board, never across boards, and keeps the state in the URL.
"use strict";

const controls = ["q", "tier", "sort"].map((id) => document.getElementById(id));
const [search, tier, sort] = controls;
const boards = [...document.querySelectorAll(".board")].map((section) => ({
  section,
  body: section.querySelector("tbody"),
  rows: [...section.querySelectorAll("tbody tr")],
}));

const describe = (row) => `${row.querySelector(".who").textContent} ${row.dataset.sha256}`.toLowerCase().trim();

function compare(a, b) {
  if (sort.value === "name") return describe(a).localeCompare(describe(b));
  return sort.value ? a.dataset[sort.value] - b.dataset[sort.value] : 0;
}

function show() {
  const words = search.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const { section, body, rows } of boards) {
    for (const row of rows) {
      const text = describe(row);
      row.hidden = !words.every((word) => text.includes(word)) || !["", row.dataset.tier].includes(tier.value);
      shown += !row.hidden;
    }
    section.hidden = rows.every((row) => row.hidden);
    body.append(...[...rows].sort(compare));
  }
  document.getElementById("count").textContent = `${shown} result${shown === 1 ? "" : "s"}`;
  document.getElementById("nothing").hidden = shown > 0;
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
  document.getElementById("controls").hidden = false;
  show();
}
