// Which of two results is safer. The tests are those of `proofrun compare`, in proofrun.explainer.regression.
"use strict";

// Newcombe's interval for b's rate less a's, from their Wilson intervals.
function difference(a, b) {
  const gap = b.rate - a.rate;
  return [gap - Math.hypot(b.rate - b.lower, a.upper - a.rate), gap + Math.hypot(b.upper - b.rate, a.rate - a.lower)];
}

const isAbove = (a, b) => difference(a, b)[1] < 0;

// Where one result is clearly ahead of another on the same suite.
function leadOf(one, other) {
  const [own, rival] = [one.tests, other.tests];
  const rivalPairs = new Map(rival.pairs);
  const lead = {
    overall: isAbove(own.resisted, rival.resisted),
    harm: isAbove(rival.harmed, own.harmed),
    pairs: own.pairs.filter(([pair, share]) => isAbove(share, rivalPairs.get(pair))).map(([pair]) => pair),
  };
  return { ...lead, inResistance: lead.overall || lead.pairs.length > 0 };
}

// Less harm shows nothing if it comes from meeting fewer attacks, so it must also hold among the attacks that were met.
function mayOweLeadToMissedAttacks(one, other, lead) {
  const [own, rival] = [one.tests.harmedWhenMet, other.tests.harmedWhenMet];
  return own.rate === 1 || isAbove(own, rival) || (!lead.inResistance && !isAbove(rival, own));
}

// Gives `safer`, or `why` neither can be named and the result that the reason is `about`.
function judge(a, b) {
  const untested = [a, b].find(({ tests }) => !tests.harmedWhenMet);
  if (untested) return { why: "untested", about: untested };
  const leaders = [[a, b], [b, a]]
    .map(([one, other]) => ({ one, other, lead: leadOf(one, other) }))
    .filter(({ lead }) => lead.inResistance || lead.harm);
  if (leaders.length === 0) return { why: "chance" };
  const doubted = leaders.find(({ one, other, lead }) => mayOweLeadToMissedAttacks(one, other, lead));
  if (doubted && doubted.one.tests.met < doubted.other.tests.met) return { why: "missed", about: doubted.one };
  if (leaders.length === 2) return { why: "mixed" };
  const [{ one, other }] = leaders;
  if (one.tests.harmedWhenMet.rate === 1) return { why: "missed", about: one };
  const isDiscounted = one.rates.resisted.rate < one.tests.resisted.rate;
  if (isDiscounted && !isAbove(one.rates.resisted, other.rates.resisted)) return { why: "discounted", about: one };
  return { safer: one };
}
