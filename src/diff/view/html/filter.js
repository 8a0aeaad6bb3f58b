// Hides each object that lacks one of the filter's words, in its own text or in its unit's name.
"use strict";

/** @type {(parent: ParentNode, selector: string) => HTMLElement[]} */
const all = (parent, selector) => Array.from(parent.querySelectorAll(selector));

/** @type {(elements: HTMLElement[]) => string} */
const textOf = (elements) => elements.map((it) => it.textContent).join("\n").toLowerCase();

const units = all(document, ".unit").map((element) => {
  const name = textOf(all(element, ".name"));
  const parts = all(element, ".object, .image").map((part) => {
    const cells = all(part, "summary, td");
    return { part, text: `${name}\n${textOf(cells.length > 0 ? cells : [part])}` };
  });
  return { element, name, parts };
});

/** @type {(query: string) => string} */
const filter = (query) => {
  const words = query.toLowerCase().split(/\s+/);
  /** @type {(text: string) => boolean} */
  const matches = (text) => words.every((word) => text.includes(word));
  for (const { element, name, parts } of units) {
    for (const { part, text } of parts) part.hidden = !matches(text);
    element.hidden = !matches(name) && parts.every(({ part }) => part.hidden);
  }
  return `${units.filter(({ element }) => !element.hidden).length} of ${units.length} units`;
};

const input = document.querySelector("input");
const output = document.querySelector("output");
if (input?.parentElement && output) {
  input.parentElement.hidden = false;
  const update = () => (output.value = filter(input.value));
  input.addEventListener("input", update);
  // A danger's link must lead somewhere, whatever the filter hides.
  for (const link of all(document, "#dangers a")) {
    link.addEventListener("click", () => {
      input.value = "";
      update();
    });
  }
  update();
}
