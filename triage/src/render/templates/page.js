// The address holds the whole view: the filters, the open findings, and the one last linked to.
const form = document.getElementById("filters");
const notice = document.getElementById("notice");
const causes = [...document.querySelectorAll(".cause")];
const findings = [...document.querySelectorAll(".finding")];
const cells = [...document.querySelectorAll(".matrix button")];
const SWITCH = new Map([
  ...["on", "1", "true", "yes"].map((word) => [word, true]),
  ...["off", "0", "false", "no", ""].map((word) => [word, false]),
]);

const filters = () => (form ? Object.fromEntries(new FormData(form)) : {});
const linkedId = () => location.hash.slice(1);

function matches(finding, { text = "", ...wanted }) {
  const has = ([name, value]) => !value || finding.dataset[name].split("\n").includes(value);
  const isMentioned = (word) => finding.dataset.words.includes(word);
  return Object.entries(wanted).every(has) && text.toLowerCase().split(/\s+/).every(isMentioned);
}

function countCauses(own) {
  return new Set(own.map((finding) => finding.closest(".cause"))).size;
}

// A link to a cause or a finding shows it, whatever the filters say.
function show() {
  if (!form) return;
  const wanted = filters();
  const linked = document.getElementById(linkedId())?.closest(".finding, .cause");
  for (const finding of findings) finding.hidden = !matches(finding, wanted) && !linked?.contains(finding);
  for (const cause of causes) cause.hidden = !cause.querySelector(".finding:not([hidden])");
  const count = countCauses(findings.filter((finding) => !finding.hidden));
  form.elements.shown.value = `${count} of ${causes.length} causes`;
  document.getElementById("none").hidden = count > 0;

  const byCode = Map.groupBy(
    findings.filter((finding) => matches(finding, { ...wanted, layer: "", code: "" })),
    (finding) => finding.dataset.code,
  );
  for (const cell of cells) {
    const { code, layer } = cell.dataset;
    const own = countCauses((byCode.get(code) ?? []).filter((finding) => matches(finding, { layer })));
    cell.textContent = own;
    cell.parentElement.hidden = own === 0;
    cell.setAttribute("aria-pressed", code === wanted.code && layer === wanted.layer);
  }
}

function writeAddress(id) {
  const query = new URLSearchParams(Object.entries(filters()).filter(([, value]) => value));
  const open = findings.filter((finding) => finding.open && finding.id !== id);
  if (open.length) query.set("open", open.map((finding) => finding.id).join(" "));
  const search = query.toString();
  history.replaceState(null, "", location.pathname + (search && `?${search}`) + (id && `#${id}`));
}

// Gives a sentence if the report has nothing of what the address asks for.
function setFilter(name, value) {
  const field = form?.querySelector(`:is(input, select)[name="${CSS.escape(name)}"]`);
  if (!field) return form ? `There is no filter called "${name}".` : `This report has no findings to filter by ${name}.`;
  if (field.type === "checkbox") {
    field.checked = SWITCH.get(value.toLowerCase()) ?? false;
    return SWITCH.has(value.toLowerCase()) ? "" : `"${name}" takes on or off, not "${value}".`;
  }
  const isUnknown = field.options && ![...field.options].some((option) => option.value === value);
  if (isUnknown) field.add(Object.assign(new Option(value, value), { className: "unknown" }));
  field.value = value;
  return isUnknown ? `Nothing in this report has the ${name} "${value}".` : "";
}

function readAddress() {
  const query = new URLSearchParams(location.search);
  const open = (query.get("open") ?? "").split(" ").filter(Boolean);
  query.delete("open");
  document.querySelectorAll("option.unknown").forEach((option) => option.remove());
  form?.reset();
  const sentences = [...query].map(([name, value]) => setFilter(name, value));
  const missing = [...open, linkedId()].filter((id) => id && !document.getElementById(id));
  sentences.push(...missing.map((id) => `This report has no cause or finding "${id}".`));
  notice.textContent = sentences.filter(Boolean).join(" ");
  notice.hidden = !notice.textContent;

  for (const finding of findings) finding.open = open.includes(finding.id);
  const linked = document.getElementById(linkedId());
  for (let it = linked?.closest("details"); it; it = it.parentElement.closest("details")) it.open = true;
  show();
  linked?.scrollIntoView();
}

function filtersChanged() {
  notice.hidden = true;
  writeAddress("");
  show();
}

async function copy(button) {
  const text = button.nextElementSibling;
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served without TLS has no clipboard.
    getSelection().selectAllChildren(text);
    button.textContent = "Selected: press Ctrl-C";
  }
  setTimeout(() => (button.textContent = button.dataset.label), 3000);
}

form?.addEventListener("input", filtersChanged);
form?.addEventListener("submit", (event) => event.preventDefault());
for (const cell of cells) {
  cell.addEventListener("click", () => {
    const isPressed = cell.getAttribute("aria-pressed") === "true";
    for (const name of ["layer", "code"]) form.elements[name].value = isPressed ? "" : cell.dataset[name];
    filtersChanged();
    form.scrollIntoView();
  });
}
for (const finding of findings) {
  // The `toggle` event also fires when the address opens a finding, so the click is used.
  finding.firstElementChild.addEventListener("click", (event) => {
    event.preventDefault();
    finding.open = !finding.open;
    const isLinked = finding.contains(document.getElementById(linkedId()));
    writeAddress(finding.open ? finding.id : isLinked ? "" : linkedId());
  });
}
for (const button of document.querySelectorAll(".copy")) button.addEventListener("click", () => copy(button));
addEventListener("hashchange", readAddress);
addEventListener("pageshow", readAddress);
readAddress();
