// One prediction as code. Each runs as it is copied, with the key in FITSERVE_KEY.

import type { Values } from "../../api/types";

export type Call = { service: string; model: string; row: Values; options: Record<string, number> };

const shellQuoted = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

function pythonValue(value: unknown) {
  if (typeof value === "boolean") return value ? "True" : "False";
  return value === null ? "None" : JSON.stringify(value);
}

function urlOf({ service, model, options }: Call) {
  const query = Object.entries(options)
    .map(([name, value]) => `${name}=${value}`)
    .join("&");
  return `${service}/v1/models/${model}/predict${query && `?${query}`}`;
}

export const SNIPPETS = {
  curl: (call: Call) => `curl ${shellQuoted(urlOf(call))} \\
  -H "Authorization: Bearer $FITSERVE_KEY" \\
  -d ${shellQuoted(JSON.stringify({ rows: [call.row] }))}`,

  Python: ({ service, model, row, options }: Call) => `from fitserve import Client

client = Client(${JSON.stringify(service)})  # The key is in FITSERVE_KEY.
row = {
${Object.entries(row)
  .map(([name, value]) => `    ${JSON.stringify(name)}: ${pythonValue(value)},\n`)
  .join("")}}
print(client.predict("${model}", [row]${Object.entries(options)
    .map(([name, value]) => `, ${name}=${value}`)
    .join("")}))`,

  fetch: (call: Call) => `// Node.js reads the key from FITSERVE_KEY, and a browser's console asks for it.
const key = globalThis.process?.env.FITSERVE_KEY ?? prompt("Key");
const answer = await fetch(${JSON.stringify(urlOf(call))}, {
  method: "POST",
  headers: { Authorization: \`Bearer \${key}\` },
  body: JSON.stringify({ rows: [${JSON.stringify(call.row)}] }),
});
console.log(await answer.json());`,
};
