import { notify } from "/static/console.js";

const byId = (id) => document.getElementById(id);

function upload(form) {
  const { file } = form.elements;
  const progress = form.querySelector("progress");
  file.addEventListener("change", () => file.files.length && (byId("file-name").textContent = file.files[0].name));
  // On the window, so that the question of `data-confirm` has been answered.
  window.addEventListener("submit", (event) => {
    if (event.target !== form || event.defaultPrevented) return;
    event.preventDefault();
    const [chosen] = file.files;
    if (chosen.size > form.dataset.mostBytes) return notify(form.dataset.tooLarge, true);
    // Only this older interface tells how much has been sent.
    const request = new XMLHttpRequest();
    request.open("POST", `${form.action}?${new URLSearchParams({ how: event.submitter.value, name: chosen.name })}`);
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / total);
    request.onloadend = () => {
      if (request.status === 202) return location.reload();
      form.inert = false;
      progress.hidden = true;
      notify(request.response?.error ?? document.body.dataset.unreachable, true);
    };
    form.inert = true;
    progress.hidden = false;
    request.send(chosen);
  });
}

async function awaitResult(path) {
  const answer = await fetch(path).then((response) => response.json()).catch(() => null);
  if (answer && !answer.work?.running) location.reload();
  else setTimeout(awaitResult, 500, path);
}

function weigh(section) {
  const slider = section.querySelector("[type=range]");
  const settings = JSON.parse(section.dataset.settings);
  const marks = JSON.parse(section.dataset.marks);
  const show = () => {
    const step = Math.round(slider.value * (settings.length - 1));
    byId("setting").textContent = settings[step];
    const mark = marks[step];
    if (!mark) return;
    for (const name of ["accuracy", "manual", "wrong"]) byId(name).textContent = mark[name];
    const place = { cx: mark.x, cy: mark.y ?? 0, r: mark.y === null ? 0 : 6 };
    for (const [name, value] of Object.entries(place)) byId("dot").setAttribute(name, value);
  };
  slider.addEventListener("input", show);
  for (const button of section.querySelectorAll("[data-step]")) {
    button.addEventListener("click", () => {
      slider.stepUp(button.dataset.step);
      show();
    });
  }
  show();
}

if (byId("upload")) upload(byId("upload"));
if (byId("work")?.dataset.follows) awaitResult(byId("work").dataset.follows);
if (byId("confidence")) weigh(byId("confidence"));
