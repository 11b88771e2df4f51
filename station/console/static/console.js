// What every page gets:
//   the line's state in the bar, and the notice that the station is lost;
//   <form data-confirm="Sure?">     asks first (also on a button);
//   <form data-auto>                is sent when one of its fields changes;
//   <tr data-href="/path">          is a link as a whole;
//   <button data-opens="id">        opens that <dialog>;
//   <div id="x" data-refresh="2">   is replaced from a fresh copy of the page every 2 s, while it has the attribute;
//   import { send, notify } from "/static/console.js".

const LOST_MS = 2000;
const PICTURE_MS = 60; // A decision waits this long for its picture, so that both appear together.
const { body } = document;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
let noticeTimer;
let unreachable = false;
let confirmed = false;

export function notify(words, failed = false) {
  const notice = document.getElementById("notice");
  notice.textContent = words;
  notice.className = `notice ${failed ? "fault" : "done"}`;
  notice.hidden = false;
  clearTimeout(noticeTimer);
  if (!failed) noticeTimer = setTimeout(() => (notice.hidden = true), 5000);
}

// Sends JSON and gives the JSON answer. If it is refused, the person is told why, and it gives null.
export async function send(path, value = {}, method = "POST") {
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(path, { method, headers, body: JSON.stringify(value) });
    const answer = response.status === 204 ? {} : await response.json();
    if (response.ok) return answer;
    if (response.status === 401) signIn();
    else notify(answer.error, true);
  } catch {
    notify(body.dataset.unreachable, true);
  }
  return null;
}

function signIn() {
  location.assign(`/sign-in?${new URLSearchParams({ next: location.pathname + location.search })}`);
}

// Changes only what differs, so that a button stays under the finger and a picture does not blink.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE || old.id !== fresh.id) {
    old.replaceWith(fresh);
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const children = [...fresh.childNodes];
  children.forEach((child, place) => {
    const moved = child.id && [...old.children].find((each) => each.id === child.id);
    const there = old.childNodes[place];
    if (moved && moved !== there) old.insertBefore(moved, there ?? null);
    if (moved) morph(moved, child);
    else if (there && !child.id && !there.id) morph(there, child);
    else old.insertBefore(child, there ?? null);
  });
  while (old.childNodes.length > children.length) old.lastChild.remove();
}

function fetchPictures(parts) {
  const shown = new Set([...document.images].map((image) => image.getAttribute("src")));
  const fresh = [...parts.querySelectorAll("img")].map((image) => image.getAttribute("src")).filter((src) => !shown.has(src));
  return Promise.allSettled(fresh.map((src) => Object.assign(new Image(), { src }).decode()));
}

async function follow(path) {
  let number = 0;
  let html;
  let leftAt = -Infinity;
  addEventListener("beforeunload", () => (leftAt = performance.now()));
  let heardAt = performance.now();
  let answers = !body.classList.contains("lost");
  // By the clock, since a frozen console or a pulled cable gives no error.
  const judge = () => body.classList.toggle("lost", !answers || performance.now() - heardAt > LOST_MS);
  setInterval(judge, 100);
  for (;;) {
    // A browser has six connections for all its tabs, so a hidden one gives its own up.
    while (document.hidden) await new Promise((shown) => document.addEventListener("visibilitychange", shown, { once: true }));
    try {
      const response = await fetch(`${path}?after=${number}`, { signal: AbortSignal.timeout(5000) });
      if (unreachable) document.getElementById("notice").hidden = true;
      unreachable = false;
      // A page that is being left, as at signing out, must not be sent elsewhere.
      const staying = performance.now() - leftAt > 10_000;
      if (response.status === 401 && staying) signIn();
      if (!response.ok) throw new Error(response.statusText);
      const news = await response.json();
      if (body.dataset.user && !news.user && staying) location.reload();
      if (news.html !== html) {
        const parts = parse(news.html).body;
        await Promise.race([fetchPictures(parts), sleep(PICTURE_MS)]);
        for (const part of [...parts.children]) morph(document.getElementById(part.id), part);
      }
      ({ number, answers, html } = news);
      heardAt = performance.now();
      judge();
      if (path === "/pulse") await sleep(600);
    } catch (error) {
      unreachable = error instanceof TypeError;
      await sleep(400);
    }
  }
}

async function refresh() {
  for (let part; (part = document.querySelector("[data-refresh]")); ) {
    await sleep(1000 * part.dataset.refresh);
    const response = await fetch(location.href, { headers: { Accept: "text/html" } }).catch(() => null);
    if (!response?.ok) continue;
    const page = parse(await response.text());
    for (const old of document.querySelectorAll("[data-refresh]")) {
      const fresh = page.getElementById(old.id);
      if (fresh) morph(old, fresh);
      else old.remove();
    }
  }
}

// The browser's own error page would never come back by itself, and a panel has no button to reload it.
function stayIfUnreachable(event) {
  if (!unreachable) return;
  event.preventDefault();
  notify(body.dataset.unreachable, true);
}

// Not the browser's confirm(), which stops all scripts: the screen behind it would freeze without saying so.
function askFirst(event) {
  const { target: form, submitter } = event;
  const words = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (!words || confirmed || event.defaultPrevented) return;
  event.preventDefault();
  const dialog = document.getElementById("question");
  const meaning = () => JSON.stringify([...new FormData(form), submitter?.value, submitter?.form === form]);
  const asked = meaning();
  dialog.firstElementChild.textContent = words;
  dialog.returnValue = "";
  dialog.onclose = () => {
    // The page goes on changing behind the question, and the answer counts only for what was asked.
    if (!dialog.returnValue || meaning() !== asked) return;
    confirmed = true;
    form.requestSubmit(submitter);
    confirmed = false;
  };
  dialog.showModal();
}

document.addEventListener("submit", (event) => {
  if (event.target.method !== "dialog") stayIfUnreachable(event);
  askFirst(event);
});
document.addEventListener("click", (event) => event.target.closest("a[href]") && stayIfUnreachable(event));
document.addEventListener("change", ({ target }) => target.closest("form[data-auto]")?.requestSubmit());
document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) if (!menu.contains(target)) menu.open = false;
  if (target.id === "notice") target.hidden = true;
  document.getElementById(target.closest("[data-opens]")?.dataset.opens)?.showModal();
  const row = target.closest("[data-href]");
  if (row && !target.closest("a, button, input, label")) location.assign(row.dataset.href);
});

const notice = document.getElementById("notice");
if (!notice.hidden) notify(notice.textContent, notice.classList.contains("fault"));
if (body.dataset.feed) follow(body.dataset.feed);
refresh();
