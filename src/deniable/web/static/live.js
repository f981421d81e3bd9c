// Keeps parts of a page up to date. The server draws them; without this script, a button does the same.

async function fetchPage(url, options) {
  const response = await fetch(url, options);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function replaceParts(root, page) {
  for (const part of root.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh?.childElementCount && fresh.innerHTML !== part.innerHTML) part.replaceChildren(...fresh.childNodes);
  }
}

function follow(form) {
  let isBusy = false, isStale = false;
  async function update() {
    isStale = true;
    if (isBusy) return;
    for (isBusy = true, form.ariaBusy = "true"; isStale; ) {
      isStale = false;
      const fields = new URLSearchParams(new FormData(form)), url = form.getAttribute("action").split("#")[0];
      const request = form.method === "post" ? [url, { method: "POST", body: fields }] : [`${url}?${fields}&only=${form.id}`];
      await fetchPage(...request).then((page) => replaceParts(form, page), () => {});
    }
    [isBusy, form.ariaBusy] = [false, "false"];
  }
  form.addEventListener("input", update);
  for (const part of form.querySelectorAll("[data-at-most]")) {
    const whole = form.elements[part.dataset.atMost];
    whole.addEventListener("change", () => {
      if (whole.valueAsNumber < part.valueAsNumber) {
        part.value = whole.value;
        update();
      }
    });
  }
  if (form.method === "get") form.addEventListener("submit", (event) => (event.preventDefault(), update()));
}

for (const form of document.querySelectorAll("form[data-follow]")) follow(form);
for (const button of document.querySelectorAll("[data-without-script]")) button.remove();
for (const slider of document.querySelectorAll("input[type=range]")) {
  const labels = slider.dataset.labels.split(";");
  const label = () => (slider.nextElementSibling.textContent = slider.ariaValueText = labels[slider.value]);
  slider.addEventListener("input", label);
  label();
}
for (const part of document.querySelectorAll("[data-poll]")) {
  setInterval(() => document.hidden || fetchPage(part.dataset.poll).then((page) => replaceParts(part, page), () => {}), 3000);
}
