import { api, session } from "../api.js";
import { Field, Problem, html, useAction, useEffect, useState } from "../ui.js";

export function SignIn({ code }) {
  const [key, setKey] = useState("");
  const { run, busy, error } = useAction();
  const followLink = async () => {
    history.replaceState(null, "", "#/");
    session.key = (await api("sessions", { method: "POST", key: code })).key;
  };
  const submit = async () => {
    await api("models?limit=1", { key: key.trim() });
    session.key = key.trim();
  };
  useEffect(() => {
    if (code) run(followLink)();
  }, [code]);
  return html`
    <main>
      <form class="card narrow" onSubmit=${run(submit)}>
        <h1 class="brand"><img src="console/icon.svg" width="32" height="32" alt="" />fitserve</h1>
        <${Field} label="Key" type="password" required autofocus value=${key} onValue=${setKey}
          hint="Run “fitserve key” on the server to print the admin key." />
        <${Problem} error=${error} />
        <button class="primary" disabled=${busy}>Sign in</button>
      </form>
    </main>`;
}
