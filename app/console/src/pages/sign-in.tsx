import { useEffect, useState } from "preact/hooks";
import { ApiError, send } from "../api/calls";
import { storeKey } from "../api/session";
import type { Schemas } from "../api/types";
import { Field, Form } from "../ui/controls";
import { useAction } from "../ui/hooks";
import { Problem } from "../ui/messages";

async function signIn(key: string) {
  // A header takes nothing else, and no key has anything else.
  if (!/^[ -~]*$/.test(key)) throw new ApiError("key_invalid", "");
  const { role }: Schemas["Session"] = await (await send("get", "/v1/sessions/current", {}, { key })).json();
  if (role !== "train" && role !== "admin")
    throw new Error(`The console needs a train or admin key, not a ${role} key.`);
  storeKey(key);
}

async function followLink(code: string) {
  history.replaceState(null, "", "#/");
  const session: Schemas["NewKey"] = await (await send("post", "/v1/sessions", {}, { key: code })).json();
  storeKey(session.key);
}

export function SignIn({ code }: { code?: string }) {
  const [key, setKey] = useState("");
  const { run, error } = useAction();
  // biome-ignore lint/correctness/useExhaustiveDependencies: a link is followed once.
  useEffect(() => {
    if (code) run(() => followLink(code))();
  }, [code]);
  return (
    <main>
      <section class="card narrow">
        <h1 class="brand">
          <img src="console/icon.svg" width="32" height="32" alt="" />
          fitserve
        </h1>
        <Problem error={error} />
        <Form verb="Sign in" onSubmit={() => signIn(key.trim())}>
          <Field label="Key" hint="Run `fitserve key` on the server to print the admin key.">
            {(props) => (
              <input
                {...props}
                type="password"
                required
                value={key}
                onInput={(x) => setKey(x.currentTarget.value)}
              />
            )}
          </Field>
        </Form>
      </section>
    </main>
  );
}
