// The dialog opens on the current lot, so that a slip can be corrected and a stray tap does not end it.
document.addEventListener("click", ({ target }) => {
  const lot = target.closest("#lot");
  const field = document.querySelector("#lot-form input");
  if (!lot || !field) return;
  field.value = lot.dataset.lot;
  field.select();
});
