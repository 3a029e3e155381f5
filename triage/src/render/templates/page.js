const form = document.getElementById("filters");
const findings = [...document.querySelectorAll(".finding")];

function filter() {
  const { text, ...wanted } = Object.fromEntries(new FormData(form));
  for (const finding of findings) {
    const has = ([name, value]) => !value || finding.dataset[name].split("\n").includes(value);
    const mentions = finding.textContent.toLowerCase().includes(text.toLowerCase());
    finding.hidden = !(mentions && Object.entries(wanted).every(has));
  }
  const shown = findings.filter((finding) => !finding.hidden);
  if (shown.length === 1) shown[0].open = true;
  form.elements.shown.value = `${shown.length} of ${findings.length} shown`;
}

// A link to a finding opens it, whatever the filters say.
function reveal() {
  const finding = findings.find((finding) => `#${finding.id}` === location.hash);
  if (!finding) return;
  finding.hidden = false;
  finding.open = true;
  finding.scrollIntoView();
}

if (form) {
  // The address can set filters, as in report.html?layer=transport.
  for (const [name, value] of new URLSearchParams(location.search)) {
    const field = form.elements.namedItem(name);
    if (field) field[field.type === "checkbox" ? "checked" : "value"] = value;
  }
  for (const cell of document.querySelectorAll(".matrix button")) {
    cell.addEventListener("click", () => {
      form.reset();
      form.elements.layer.value = cell.dataset.layer;
      form.elements.code.value = cell.dataset.code;
      filter();
    });
  }
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("hashchange", reveal);
  filter();
  reveal();
}
