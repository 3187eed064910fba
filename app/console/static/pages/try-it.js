// One prediction from a form, and the same call as code.

import { api, holdsFiles } from "../api.js";
import { Bars, Card, Field, Problem, format, html, percent, useAction, useState } from "../ui.js";

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function pythonValue(value) {
  if (typeof value === "boolean") return value ? "True" : "False";
  return value === null ? "None" : JSON.stringify(value);
}

const SNIPPETS = {
  curl: (url, row) => `curl ${url} \\\n  -H "Authorization: Bearer $FITSERVE_KEY" \\\n  -d ${shellQuoted(JSON.stringify({ rows: [row] }))}`,
  Python: (url, row) => {
    const entries = Object.entries(row).map(([name, value]) => `${JSON.stringify(name)}: ${pythonValue(value)}`);
    return `import os\n\nimport httpx\n\nanswer = httpx.post(\n    "${url}",\n    headers={"Authorization": f"Bearer {os.environ['FITSERVE_KEY']}"},\n    json={"rows": [{${entries.join(", ")}}]},\n)\nprint(answer.json())`;
  },
  fetch: (url, row) => `const answer = await fetch("${url}", {\n  method: "POST",\n  headers: { Authorization: \`Bearer \${key}\` },\n  body: JSON.stringify({ rows: [${JSON.stringify(row)}] }),\n});\nconsole.log(await answer.json());`,
};

function Snippet({ model, row }) {
  const [language, setLanguage] = useState("curl");
  const { run, error } = useAction();
  const text = SNIPPETS[language](new URL(`v1/models/${model}/predict`, document.baseURI).href, row);
  return html`
    <${Card}>
      <div class="row">
        <h2>As code, for the live version</h2>
        <select aria-label="Language" onInput=${(event) => setLanguage(event.target.value)}>${Object.keys(SNIPPETS).map((name) => html`<option>${name}</option>`)}</select>
        ${navigator.clipboard && html`<button onClick=${run(() => navigator.clipboard.writeText(text))}>Copy</button>`}
      </div>
      <pre tabindex="0">${text}</pre>
      <${Problem} error=${error} />
    <//>`;
}

function Input({ spec: { name, type, categories, may_be_missing }, value, onValue }) {
  if (holdsFiles(type)) {
    const read = (_, { target: { files: [file] } }) => {
      const reader = new FileReader();
      reader.onload = () => onValue(reader.result.split(",")[1]);
      reader.readAsDataURL(file);
    };
    return html`<${Field} label=${name} type="file" accept="${type}/*" required=${!may_be_missing} onValue=${read} />`;
  }
  const options = type === "boolean" ? ["true", "false"] : categories;
  return html`<${Field} label=${name} value=${value} onValue=${onValue} placeholder="missing" options=${options && [["", "missing"], ...options]} />`;
}

function typed({ type }, text) {
  if (text === "") return null;
  if (type === "number" && Number.isFinite(+text)) return +text;
  return type === "boolean" ? text === "true" : text;
}

function Answer({ answer: { predictions: [prediction], classes, probabilities, explanations, reasons, warnings } }) {
  const [why] = explanations ?? [];
  const chances = classes?.map((label, i) => [String(label), probabilities[0][i]]).sort((a, b) => b[1] - a[1]);
  return html`
    <div class="grid">
      <${Card} title="Prediction">
        <output class="answer">${classes && !Array.isArray(prediction) ? String(prediction) : format(prediction)}</output>
        ${chances && html`<${Bars} entries=${chances.slice(0, 8)} text=${percent} />`}
        ${reasons?.[0].length > 0 && html`<p>Strange in: ${reasons[0].join(", ")}</p>`}
        ${warnings.map((text) => html`<p class="notice warn">${text}</p>`)}
      <//>
      ${why && html`
        <${Card} title="Why" note="What each column adds to the ${why.of.replace("_", "-")}${why.label === null ? "" : ` of ${why.label}`}.">
          <${Bars} entries=${Object.entries(why.contributions).slice(0, 8)} />
        <//>`}
    </div>`;
}

export function TryIt({ version: { model, version, inputs, task, evaluation } }) {
  // A real row is an easier start than an empty form.
  const example = evaluation.worst_rows?.at(-1)?.values ?? {};
  const [texts, setTexts] = useState(inputs.map(({ name }) => String((Object.hasOwn(example, name) ? example[name] : "") ?? "")));
  const [answer, setAnswer] = useState();
  const { run, busy, error } = useAction();
  const row = Object.fromEntries(inputs.map((spec, i) => [spec.name, typed(spec, texts[i])]));
  const explain = !["recommendation", "control"].includes(task) && !inputs.every(({ type }) => holdsFiles(type));
  const predict = async () => setAnswer(await api(`models/${model}/predict?version=${version}&explain=${explain}`, { body: { rows: [row] } }));
  return html`
    <form class="card" onSubmit=${run(predict)}>
      <div class="fields">${inputs.map((spec, i) => html`<${Input} spec=${spec} value=${texts[i]} onValue=${(text) => setTexts(texts.with(i, text))} />`)}</div>
      <${Problem} error=${error} />
      <p><button class="primary" disabled=${busy}>Predict</button></p>
    </form>
    ${answer && html`<${Answer} answer=${answer} />`}
    <${Snippet} model=${model} row=${row} />`;
}
