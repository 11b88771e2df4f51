import { notify, send } from "/static/console.js";

// A bouncing glove must not grade a slab that nobody has seen.
const SETTLE_MS = 250;
const SECOND_DIGIT_MS = 1500;
const RETRY_MS = 3000;
const RENEW_MS = 30000;
const MOST_SKIPPED = 200;

const byId = (id) => document.getElementById(id);
const page = byId("review").dataset;
const cards = byId("cards");
const grades = [...byId("grades").children];
const grid = page.view === "grid";
// The same after a reload, or the screen would be refused its own slabs.
const screen = (sessionStorage.reviewScreen ??= Math.random().toString(36).slice(2));
const done = [];
let skipped = [];
let work = Promise.resolve();
let saving = false;
let changedAt = 0;
let filledAt = 0;
let digit = null;

const fill = (words, facts) => words.replace(/\{(\w+)\}/g, (_, name) => facts[name]);
const all = () => [...cards.children];
const checked = () => all().filter((card) => card.ariaChecked === "true");
const columns = () => getComputedStyle(cards).gridTemplateColumns.split(" ").length;
// One after another, so that the queue is never asked while a grade is on its way.
const inTurn = (task) => (work = work.then(task).catch(reportError));

function changed() {
  changedAt = performance.now();
  byId("undo").disabled = !done.length;
  byId("count").textContent = done.reduce((sum, step) => sum + step.cards.length, 0);
  if (cards.children.length) byId("none").hidden = true;
}

async function topUp() {
  const limit = Math.max(0, (grid ? columns() ** 2 : 3) - cards.children.length);
  const query = new URLSearchParams({ product: page.product, screen, limit });
  if (page.why) query.set("why", page.why);
  for (const card of all()) query.append("shown", card.dataset.id);
  for (const id of skipped) query.append("skip", id);
  const response = await fetch(`/review/cards/${page.view}?${query}`).catch(() => null);
  if (!response) return;
  const answer = await response.json();
  if (!response.ok) return notify(answer.error, true);
  filledAt = performance.now();
  const wasEmpty = !cards.children.length;
  cards.append(...new DOMParser().parseFromString(answer.html, "text/html").body.children);
  if (wasEmpty) changed();
  byId("none").hidden = cards.children.length > 0;
}

function give(grade) {
  const chosen = grid ? checked() : all().slice(0, 1);
  if (saving || !cards.children.length) return;
  if (!chosen.length) return notify(page.choose);
  if (!grid && (performance.now() - changedAt < SETTLE_MS || !chosen[0].querySelector("img").complete)) return;
  saving = true;
  inTurn(async () => {
    const slabs = chosen.map(({ dataset }) => ({ id: Number(dataset.id), time: Number(dataset.time) }));
    const answer = await send("/api/v1/reviews", { slabs, grade, from_queue: !page.back });
    if (answer && page.back) return location.assign(page.back);
    saving = false;
    if (!answer) return;
    done.push({ reviews: answer.reviews, cards: chosen });
    for (const card of chosen) card.remove();
    const facts = { slab: chosen[0].dataset.slab, count: chosen.length, grade: grade ?? page.unusable };
    byId("last").textContent = fill(chosen.length > 1 ? page.many : page.one, facts);
    const other = answer.replaced.find((review) => review.grade !== grade);
    if (other) notify(fill(page.replaced, { name: other.by, slab: other.slab, grade: other.grade ?? page.unusable }), true);
    changed();
    await topUp();
  });
}

function undo() {
  inTurn(async () => {
    const step = done.at(-1);
    if (!step || !(await send("/api/v1/reviews/undo", { reviews: step.reviews }))) return;
    done.pop();
    if (grid) for (const card of checked()) card.ariaChecked = false;
    cards.prepend(...step.cards);
    byId("last").textContent = page.undone;
    changed();
  });
}

function skip() {
  if (saving) return;
  const chosen = grid ? (checked().length ? checked() : all()) : all().slice(0, 1);
  skipped = [...skipped, ...chosen.map((card) => card.dataset.id)].slice(-MOST_SKIPPED);
  for (const card of chosen) card.remove();
  changed();
  inTurn(topUp);
}

function selectAll() {
  const on = checked().length < cards.children.length;
  for (const card of all()) card.ariaChecked = on;
}

function toggle(target) {
  const card = grid && target.closest(".slab-card");
  if (card) card.ariaChecked = card.ariaChecked !== "true";
  return card;
}

// A grade's number, which has two digits from ten grades on, or its name if that is one letter.
function gradeButton(key) {
  if (!/^\d$/.test(key)) {
    const named = grades.filter(({ dataset }) => dataset.grade.toLowerCase() === key.toLowerCase());
    return key.length === 1 && named.length === 1 ? named[0] : null;
  }
  if (grades.length < 10) return grades[key - 1];
  const first = digit && performance.now() - digit.at < SECOND_DIGIT_MS ? digit.key : null;
  digit = first ? null : { key, at: performance.now() };
  return first && grades[first + key - 1];
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.repeat || event.altKey || target.closest("select, input")) return;
  if (key === " " && toggle(target)) return event.preventDefault();
  const named = event.ctrlKey || event.metaKey ? { z: "undo", a: "all" } : { Delete: "unusable", ArrowRight: "skip", Backspace: "undo" };
  const button = byId(named[key]) ?? (event.ctrlKey || event.metaKey ? null : gradeButton(key));
  if (!button) return;
  event.preventDefault();
  button.click();
});
cards.addEventListener("click", ({ target }) => toggle(target));
for (const button of grades) button.addEventListener("click", () => give(button.dataset.grade));
for (const [id, action] of Object.entries({ unusable: () => give(null), undo, skip, all: selectAll })) {
  byId(id)?.addEventListener("click", action);
}

if (!page.back) {
  inTurn(topUp);
  setInterval(() => {
    const due = !cards.children.length || performance.now() - filledAt > RENEW_MS;
    if (due && !document.hidden) inTurn(topUp);
  }, RETRY_MS);
}
