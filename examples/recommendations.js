// @ts-check
// The script of recommendations.html. Text from the service is only ever set as textContent.

/**
 * @typedef {{title: unknown}} Attributes
 * @typedef {{item: string, attributes: Attributes, reason: {kind: string, attributes?: Attributes}}} Entry
 * @typedef {{item: string, title: string, list: string}} Product `list` is the id of its list.
 * @typedef {{product: Product, quantity: number, id: string}} Line
 */

const settings = new URLSearchParams(location.hash.slice(1));
const model = `${settings.get("service")}/v1/models/${encodeURIComponent(settings.get("model") ?? "")}`;

/** @type {Record<string, (cause: string) => string>} */
const REASONS = {
  bought_before: () => "You bought this before",
  viewed: () => "You looked at this",
  chosen_with: (cause) => `Goes with ${cause}`,
  alike: (cause) => `Like ${cause}`,
  trending: () => "Trending",
  popular: () => "Popular",
  pinned: () => "Our pick",
};

/** @type {Map<string, Line>} */
const cart = new Map();
let basket = newId();
let isBuying = false;

/** crypto.randomUUID exists only on HTTPS and localhost. */
function newId() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** @param {string} selector @param {ParentNode} parent @returns {HTMLElement} */
function find(selector, parent = document) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}

/** @param {string} selector */
function copyOf(selector) {
  return document.importNode(/** @type {HTMLTemplateElement} */ (find(selector)).content, true);
}

/** @param {Error} error */
function showError(error) {
  find("[role=alert]").textContent = error.message;
}

/**
 * The second click of a double click is dropped, as the first may have put another button there.
 * @param {HTMLElement} button @param {() => Promise<unknown>} action
 */
function onClick(button, action) {
  button.onclick = (event) => {
    if (event.detail > 1) return;
    find("[role=alert]").textContent = find("[role=status]").textContent = "";
    action().catch(showError);
  };
}

/** @param {string} path @param {object} [body] */
async function call(path, body) {
  const response = await fetch(`${model}/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${settings.get("token")}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

/**
 * The service counts an `id` once. This one stays the same where a click or a request is repeated.
 * @param {string} event @param {Product} product @param {string} occasion
 */
function eventRow(event, { item, list }, occasion) {
  return { event, item, list, id: `${event}-${occasion}` };
}

/** @param {Entry} entry @param {string} list */
function card(entry, list) {
  const product = { item: entry.item, title: String(entry.attributes.title ?? entry.item), list };
  const cause = String(entry.reason.attributes?.title ?? "what you chose");
  const element = copyOf("#card");
  const occasion = newId();
  find(".title", element).textContent = product.title;
  find(".reason", element).textContent = REASONS[entry.reason.kind]?.(cause) ?? "";
  onClick(find(".title", element), () => showProduct(product, occasion));
  offer(find(".add", element), product);
  return element;
}

/** @param {string} selector @param {string} path @param {string[][]} options */
async function showList(selector, path, options = []) {
  const section = find(selector);
  const query = new URLSearchParams([["n", "6"], ["fields", "title"], ["explain", "true"], ...options]);
  const request = newId();
  section.dataset.request = request;
  /** @type {{list: string, items: Entry[]}} */
  const { list, items } = await call(`${path}?${query}`);
  // A slow answer must not replace a later one.
  if (section.dataset.request !== request) return;
  find("ul", section).replaceChildren(...items.map((entry) => card(entry, list)));
  section.hidden = items.length === 0;
  showCartState();
}

/** @param {string} name */
function showView(name) {
  for (const view of ["home", "product", "cart"]) find(`#${view}`).hidden = view !== name;
  find(`#${name} h2`).focus();
  scrollTo(0, 0);
}

function showHome() {
  showView("home");
  return Promise.all([
    showList("#for-you", "recommendations"),
    showList("#buy-again", "recommendations", [["seen", "only"]]),
    showList("#trending", "popular", [["days", "7"]]),
  ]);
}

/** @param {Product} product @param {string} occasion */
function showProduct(product, occasion) {
  find("#product-title").textContent = product.title;
  find("#similar").hidden = true;
  offer(find("#product-add"), product);
  showCartState();
  showView("product");
  return Promise.all([
    call("feedback", { rows: [eventRow("view", product, occasion)] }),
    showList("#similar", "similar", [["item", product.item]]),
  ]);
}

/** @param {HTMLElement} button @param {Product} product */
function offer(button, product) {
  button.dataset.item = product.item;
  onClick(button, async () => {
    const line = { product, quantity: 1, id: newId() };
    cart.set(product.item, line);
    showCartState();
    await Promise.all([
      call("feedback", { rows: [eventRow("cart", product, line.id)] }),
      find("#cart").hidden || showCart(),
    ]);
  });
}

function showCartState() {
  find("#go-cart").textContent = `Cart (${cart.size})`;
  find("#buy").toggleAttribute("disabled", cart.size === 0 || isBuying);
  for (const button of document.querySelectorAll("button[data-item]")) {
    const isInCart = cart.has(button.getAttribute("data-item") ?? "");
    button.textContent = isInCart ? "In the cart" : "Add to cart";
    button.toggleAttribute("disabled", isInCart);
  }
}

/** @param {Line} line */
function cartLine(line) {
  const element = copyOf("#line");
  const input = /** @type {HTMLInputElement} */ (find("input", element));
  find("span", element).textContent = line.product.title;
  input.valueAsNumber = line.quantity;
  input.onchange = () => {
    if (input.value && input.checkValidity()) line.quantity = input.valueAsNumber;
    input.valueAsNumber = line.quantity;
  };
  onClick(find("button", element), () => {
    cart.delete(line.product.item);
    return showCart();
  });
  return element;
}

async function showCart() {
  find("#lines").replaceChildren(...Array.from(cart.values(), cartLine));
  Object.assign(find("#together"), { hidden: true }).dataset.request = "";
  showCartState();
  showView("cart");
  const items = Array.from(cart.keys(), (item) => ["item", item]);
  if (items.length > 0) await showList("#together", "together", items);
}

async function buy() {
  const lines = [...cart.values()];
  const rows = lines.map(({ product, quantity, id }) => ({ ...eventRow("purchase", product, id), quantity, basket }));
  isBuying = true;
  showCartState();
  try {
    await call("feedback", { rows });
    for (const { product } of lines) cart.delete(product.item);
    basket = newId();
  } finally {
    isBuying = false;
    showCartState();
  }
  find("[role=status]").textContent = "Thank you for your order.";
  await showHome();
}

onClick(find("#go-home"), showHome);
onClick(find("#go-cart"), showCart);
onClick(find("#buy"), buy);
// A new token in the address is a new visit.
addEventListener("hashchange", () => location.reload());
if (["service", "model", "token"].every((name) => settings.has(name))) showHome().catch(showError);
else showError(new Error("Open this page at the address that `fitserve demo` prints."));
