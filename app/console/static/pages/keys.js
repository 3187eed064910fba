import { api } from "../api.js";
import { Badge, Card, Field, Paged, Problem, Table, html, useAction, useState, when } from "../ui.js";

const ROLES = {
  predict: "Predicts and fetches lists",
  engage: "Also writes feedback and mints tokens",
  train: "Also uploads, trains and moves aliases",
  admin: "Everything, keys and deletion included",
};

const stateOf = (key) => key.revoked_at ? "revoked" : key.expires_at && new Date(key.expires_at) < new Date() ? "expired" : "active";

export function Keys() {
  const [fields, setFields] = useState({ name: "", role: "predict", models: "" });
  const [made, setMade] = useState();
  const { run, busy, error } = useAction();
  const bound = (name) => ({ value: fields[name], onValue: (value) => setFields({ ...fields, [name]: value }) });
  const create = async () => {
    const models = fields.models.split(/[\s,]+/).filter(Boolean);
    setMade(await api("keys", { body: { ...fields, models: models.length ? models : null } }));
  };
  const revoke = (key, reload) => async () => {
    if (confirm(`Revoke “${key.name}”? Whatever uses it stops working.`)) await api(`keys/${key.id}`, { method: "DELETE" });
    reload();
  };
  return html`
    <h1>Keys</h1>
    <form class="card" onSubmit=${run(create)}>
      <div class="fields">
        <${Field} label="Name" required ...${bound("name")} />
        <${Field} label="Role" hint=${ROLES[fields.role]} options=${Object.keys(ROLES)} ...${bound("role")} />
        <${Field} label="Only these models" placeholder="all" ...${bound("models")} />
      </div>
      <p><button class="primary" disabled=${busy}>Create key</button></p>
      ${made && html`<p class="notice good" role="status">Copy it now, as it is shown only once: <code>${made.key}</code></p>`}
    </form>
    <${Problem} error=${error} />
    <${Paged} load=${(cursor) => api(`keys?${cursor}`)} keys=${[made?.id]}>${(items, reload) => html`
      <${Card}><${Table} rows=${items} columns=${[
        ["Name", (x) => x.name],
        ["Role", (x) => x.role],
        ["Models", (x) => x.models?.join(", ") ?? "all"],
        ["Created", (x) => when(x.created_at)],
        ["State", (x) => html`<${Badge}>${stateOf(x)}<//>`],
        ["", (x) => stateOf(x) === "active" ? html`<button aria-label="Revoke ${x.name}" onClick=${run(revoke(x, reload))}>Revoke</button>` : ""],
      ]} /><//>`}
    <//>`;
}
