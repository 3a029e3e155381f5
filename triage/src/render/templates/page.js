const form = document.getElementById("filters");
const causes = [...document.querySelectorAll(".cause")];
const findings = [...document.querySelectorAll(".finding")];

function filter() {
  const { text, ...wanted } = Object.fromEntries(new FormData(form));
  for (const finding of findings) {
    const has = ([name, value]) => !value || finding.dataset[name].split("\n").includes(value);
    const header = finding.closest(".cause").querySelector("header");
    const words = header.textContent + finding.textContent;
    const mentions = words.toLowerCase().includes(text.toLowerCase());
    finding.hidden = !(mentions && Object.entries(wanted).every(has));
  }
  const shown = findings.filter((finding) => !finding.hidden);
  if (shown.length === 1) shown[0].open = true;
  for (const cause of causes) cause.hidden = !cause.querySelector(".finding:not([hidden])");
  const count = causes.filter((cause) => !cause.hidden).length;
  form.elements.shown.value = `${count} of ${causes.length} causes`;
}

// A link to a cause or a finding shows it, whatever the filters say.
function reveal() {
  const linked = [...causes, ...findings].find((it) => `#${it.id}` === location.hash);
  if (!linked) return;
  for (const it of [linked.closest(".cause"), linked, ...linked.querySelectorAll(".finding")]) {
    it.hidden = false;
  }
  if (findings.includes(linked)) linked.open = true;
  linked.scrollIntoView();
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
