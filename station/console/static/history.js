import { notify } from "/static/console.js";

// A picture that has made room for newer ones leaves its placeholder.
for (const image of document.querySelectorAll(".thumb img")) {
  image.addEventListener("error", () => image.remove());
  if (image.complete && image.currentSrc && !image.naturalWidth) image.remove();
}

// A day's time is optional, which one datetime field would not allow. Blanks are left out, for a short address.
document.querySelector(".filters")?.addEventListener("formdata", ({ formData }) => {
  for (const name of ["since", "until"]) {
    formData.set(name, `${formData.get(name)} ${formData.get(`${name}-time`)}`.trim());
    formData.delete(`${name}-time`);
  }
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

const heat = document.getElementById("heat");
const picture = document.getElementById("picture");
const plain = picture?.src;
let map;

async function fetchMap() {
  try {
    const response = await fetch(heat.dataset.source);
    if (response.ok) return URL.createObjectURL(await response.blob());
    notify((await response.json()).error, true);
  } catch {
    notify(document.body.dataset.unreachable, true);
  }
}

heat?.addEventListener("click", async () => {
  if (!map) {
    heat.disabled = true;
    heat.textContent = heat.dataset.working;
    map = await fetchMap();
    heat.disabled = false;
  }
  const shown = Boolean(map) && heat.ariaPressed !== "true";
  picture.src = shown ? map : plain;
  heat.ariaPressed = shown;
  heat.textContent = shown ? heat.dataset.hide : heat.dataset.show;
  document.getElementById("heat-note").hidden = !shown;
});
