import { api } from "../api.js";
import { Card, Field, Loaded, Table, html, useLoad, useState } from "../ui.js";

export function Recommendations({ version: { model, version, details } }) {
  const [typed, setTyped] = useState("");
  const [user, setUser] = useState("");
  const title = details.attributes.find((name) => /title|name/i.test(name));
  const loaded = useLoad(() => {
    const options = new URLSearchParams({ version, ...(title && { fields: title }), ...(user && { user }) });
    return Promise.all(["recommendations", ...(user ? ["history"] : [])].map((path) => api(`models/${model}/${path}?${options}`)));
  }, [user]);
  const name = (entry) => entry.attributes?.[title] ?? entry.item;
  return html`
    <form class="card" onSubmit=${(event) => (event.preventDefault(), setUser(typed.trim()))}>
      <div class="fields"><${Field} label="User" placeholder="an id from the ratings" value=${typed} onValue=${setTyped} /></div>
      <p><button class="primary">Show</button></p>
    </form>
    <${Loaded} from=${loaded}>${([list, history]) => html`
      <div class="grid">
        <${Card} title=${list.source === "personal" ? `Recommended for ${user}` : "Popular"}>
          <${Table} rows=${list.items} columns=${[["Item", name], ["Score", (x) => x.score], ["Predicted rating", (x) => x.rating]]} />
        <//>
        ${history && html`
          <${Card} title="Their history" note=${history.items.length ? "The best rated first." : "Nothing is known of this user."}>
            ${history.items.length > 0 && html`<${Table} rows=${history.items.slice(0, 10)} columns=${[["Item", name], ["Rating", (x) => x.rating]]} />`}
          <//>`}
      </div>`}
    <//>`;
}
