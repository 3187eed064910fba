// A recommender's items, and what a browser may read of them.

import { useState } from "preact/hooks";
import { api, orNull } from "../../api/calls";
import type { Schemas, Version } from "../../api/types";
import { quoted } from "../../text/format";
import { Check, Checks, Form, NumberField, Rows, Text } from "../../ui/controls";
import { useFields, useLoad } from "../../ui/hooks";
import { Card, Fold } from "../../ui/layout";
import { Loaded, Notice } from "../../ui/messages";
import { Secret } from "../../ui/secret";
import type { OfModel } from "../model/model";
import { attributesOf } from "./attributes";
import { FromTable } from "./from-table";

const asText = (value: unknown) => (Array.isArray(value) ? value.join("|") : String(value ?? ""));

function ItemEditor({
  model,
  item: { item, hidden, attributes },
  isNew,
}: {
  model: string;
  item: Schemas["Item"];
  isNew: boolean;
}) {
  const before = Object.fromEntries(Object.entries(attributes).map(([name, value]) => [name, asText(value)]));
  const [values, bind] = useFields({ hidden, texts: before, added: [] as [string, string][] });
  const [saved, setSaved] = useState<typeof values>();
  const save = async () => {
    // An attribute that is sent no longer follows the table, so only changed ones are.
    const changed = Object.entries(values.texts).filter(
      ([name, text]) => text !== (saved?.texts ?? before)[name],
    );
    const row = { ...Object.fromEntries([...changed, ...values.added]), item, hidden: values.hidden };
    await api.patch("/v1/models/{model}/items", { model }, { rows: [row] });
    setSaved(values);
  };
  return (
    <Form verb={isNew && !saved ? "Add the item" : "Save the item"} onSubmit={save}>
      <h3>{isNew && !saved ? `There is no item ${quoted(item)} yet` : `Item ${quoted(item)}`}</h3>
      <div class="fields">
        {Object.entries(values.texts).map(([name, text]) => (
          <Text
            key={name}
            label={name}
            value={text}
            onValue={(x) => bind("texts").onValue({ ...values.texts, [name]: x })}
          />
        ))}
      </div>
      <Rows noun="new attribute" blank={["", ""]} {...bind("added")}>
        {([name, text], set) => (
          <>
            <Text label="Attribute" required value={name} onValue={(x) => set([x, text])} />
            <Text label="Value" value={text} onValue={(x) => set([name, x])} />
          </>
        )}
      </Rows>
      <Check label="Hide it from every list" {...bind("hidden")} />
      {saved === values && <Notice tone="good">It is saved.</Notice>}
    </Form>
  );
}

function Items({ model, attributes }: { model: string; attributes: string[] }) {
  const [id, setId] = useState("");
  const [found, setFound] = useState<{ item: Schemas["Item"]; isNew: boolean }>();
  const find = async () => {
    setFound(undefined);
    const item = await orNull(
      api.get("/v1/models/{model}/items/{item}", { model, item: id.trim() }),
      "item_not_found",
    );
    const blank = {
      item: id.trim(),
      hidden: false,
      attributes: Object.fromEntries(attributes.map((name) => [name, ""])),
    };
    setFound({ item: item ?? blank, isNew: !item });
  };
  return (
    <Card title="Items" note="A change shows in lists at once, and outlasts retraining.">
      <Form verb="Find" onSubmit={find}>
        <div class="fields">
          <Text label="Item" required placeholder="an id, also a new one" value={id} onValue={setId} />
        </div>
      </Form>
      {found && <ItemEditor model={model} {...found} />}
      <Fold title="Change many items from a table">
        <FromTable
          label="Table of items"
          hint="It needs the column of the items' ids."
          send={(rows) => api.patch("/v1/models/{model}/items", { model }, { rows })}
        />
      </Fold>
      <Fold title="Change users' attributes from a table">
        <FromTable
          label="Table of users"
          hint="For the family “content”."
          send={(rows) => api.patch("/v1/models/{model}/users", { model }, { rows })}
        />
      </Fold>
    </Card>
  );
}

function ForBrowsers({
  model: { name: model, public_fields: before },
  reload,
  attributes,
}: OfModel & { attributes: string[] }) {
  const [{ fields, user, minutes, rules }, bind] = useFields({
    fields: before,
    user: "",
    minutes: 15 as number | undefined,
    rules: "",
  });
  const [token, setToken] = useState<string>();
  const create = async () => {
    setToken(undefined);
    const body = { user: user.trim() || null, ttl_seconds: minutes && 60 * minutes, rules: rules || null };
    setToken((await api.post("/v1/models/{model}/tokens", { model }, body)).token);
  };
  const isSaved = String(fields) === String(before);
  return (
    <Card title="In a browser" note="A page fetches lists with a token, and sees only the public attributes.">
      <Form
        verb="Save public attributes"
        onSubmit={() => api.patch("/v1/models/{model}", { model }, { public_fields: fields }).then(reload)}
        beside={!isSaved && <small>Not saved yet.</small>}
      >
        <Checks
          label="Public attributes"
          names={[...new Set([...attributes, ...before])]}
          {...bind("fields")}
        />
      </Form>
      <Fold title="Make a token to try">
        <Form verb="Create token" onSubmit={create}>
          <div class="fields">
            <Text label="For the user" placeholder="anyone" {...bind("user")} />
            <NumberField label="Minutes" min={1} step={1} {...bind("minutes")} />
            <Text label="Bound to the rule" placeholder="none" {...bind("rules")} />
          </div>
        </Form>
        <Secret text={token} />
      </Fold>
    </Card>
  );
}

export function Catalog({ version, ...props }: OfModel & { version?: Version }) {
  const loaded = useLoad(() => attributesOf(props.model, version));
  return (
    <Loaded from={loaded}>
      {(attributes) => (
        <>
          <Items model={props.model.name} attributes={attributes} />
          <ForBrowsers {...props} attributes={attributes} />
        </>
      )}
    </Loaded>
  );
}
