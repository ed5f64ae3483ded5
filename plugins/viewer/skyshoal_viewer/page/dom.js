// Everything from the run goes into the page as text, never as markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Leaves an unchanged panel alone, so that its text can be selected and copied.
export function fill(element, children) {
  const fresh = make("div", {}, ...children);
  if (fresh.innerHTML !== element.innerHTML) element.replaceChildren(...fresh.childNodes);
}

export function say(text) {
  Object.assign(byId("message"), { textContent: text, hidden: !text });
}

// Chooses a menu's value, adding it if the menu lacks it.
export function select(menu, value, label) {
  if (![...menu.options].some((option) => option.value === value)) menu.append(make("option", { value }, label));
  menu.value = value;
}

export const fixed = (value, digits = 1) => (value == null ? "" : (+value.toFixed(digits) || 0).toFixed(digits));
export const key = (colour, sign) => make("span", { className: "key", style: `color: ${colour}` }, sign);
