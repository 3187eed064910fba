// A recommender's filters, boosts, pins and diversity.

import { useState } from "preact/hooks";
import { api, pages } from "../../api/calls";
import type { Model, Schemas } from "../../api/types";
import { listed, quoted } from "../../text/format";
import { Button, Form, NAME_RULE, NumberField, Rows, Text, TextList } from "../../ui/controls";
import { useAction, useFields, useLoad } from "../../ui/hooks";
import { Card, Empty } from "../../ui/layout";
import { Loaded, Problem, Warnings } from "../../ui/messages";
import { confirmDeletion } from "../../ui/overlays";

type Rule = Schemas["StoredRule"];
const BLANK: Rule = {
  name: "",
  filters: [],
  boosts: [],
  pins: [],
  diversity: [],
  updated_at: "",
  warnings: [],
};
const WHOLE = { required: true, min: 1, step: 1 };

export const allRules = async (model: string) =>
  (await pages((cursor) => api.get("/v1/models/{model}/rules", { model, cursor }))).items;

function Editor({
  model,
  rule,
  taken,
  onDone,
}: {
  model: string;
  rule: Rule;
  taken: string[];
  onDone: () => void;
}) {
  const [{ name, filters, boosts, pins, diversity }, bind] = useFields(rule);
  const save = async () => {
    if (!rule.name && taken.includes(name))
      throw new Error(`A rule named ${quoted(name)} exists. Edit that one, or choose another name.`);
    const cleaned = boosts.map(({ filter, items, factor }) => ({
      filter: filter || null,
      items: items?.length ? items : null,
      factor,
    }));
    await api
      .put("/v1/models/{model}/rules/{name}", { model, name }, { filters, boosts: cleaned, pins, diversity })
      .then(onDone);
  };
  // An empty number field is refused by the form, so its stand-in is never sent.
  const number = (value: number | undefined, set: (value: number) => void) => ({
    value: Number.isNaN(value) ? undefined : value,
    onValue: (x?: number) => set(x ?? Number.NaN),
  });
  return (
    <Card title={rule.name ? `Edit ${rule.name}` : "A new rule"}>
      <Form
        verb="Save the rule"
        onSubmit={save}
        beside={
          <button type="button" onClick={onDone}>
            Cancel
          </button>
        }
      >
        {!rule.name && (
          <div class="fields">
            <Text
              label="Name"
              required
              {...NAME_RULE}
              hint="The one named “default” applies to lists that name none."
              {...bind("name")}
            />
          </div>
        )}
        <Rows noun="filter" blank="" {...bind("filters")}>
          {(filter, set) => (
            <Text label="List only" required placeholder="such as stock:>0" value={filter} onValue={set} />
          )}
        </Rows>
        <Rows noun="boost" blank={{ factor: 1.5 }} {...bind("boosts")}>
          {(boost, set) => (
            <>
              <Text
                label="Boost what has"
                placeholder="such as category:Garden"
                value={boost.filter ?? ""}
                onValue={(filter) => set({ ...boost, filter })}
              />
              <TextList
                label="Or these items"
                value={boost.items ?? []}
                onValue={(items) => set({ ...boost, items })}
              />
              <NumberField
                label="Factor"
                required
                min={0.001}
                max={1000}
                {...number(boost.factor, (factor) => set({ ...boost, factor }))}
              />
            </>
          )}
        </Rows>
        <Rows noun="pin" blank={{ item: "", position: 1 }} {...bind("pins")}>
          {(pin, set) => (
            <>
              <Text
                label="Pin the item"
                required
                value={pin.item}
                onValue={(item) => set({ ...pin, item })}
              />
              <NumberField
                label="At position"
                {...WHOLE}
                {...number(pin.position, (position) => set({ ...pin, position }))}
              />
            </>
          )}
        </Rows>
        <Rows noun="diversity limit" blank={{ attribute: "", at_most: 2, window: 10 }} {...bind("diversity")}>
          {(limit, set) => (
            <>
              <Text
                label="Of the same"
                required
                placeholder="an attribute"
                value={limit.attribute}
                onValue={(attribute) => set({ ...limit, attribute })}
              />
              <NumberField
                label="At most"
                {...WHOLE}
                {...number(limit.at_most, (at_most) => set({ ...limit, at_most }))}
              />
              <NumberField
                label="Among so many in a row"
                {...WHOLE}
                {...number(limit.window, (window) => set({ ...limit, window }))}
              />
            </>
          )}
        </Rows>
      </Form>
    </Card>
  );
}

const sentencesOf = ({ filters, boosts, pins, diversity }: Rule) => [
  ...filters.map((filter) => `Lists only ${filter}`),
  ...boosts.map(
    ({ filter, items, factor }) => `Multiplies the score of ${filter ?? listed(items ?? [])} by ${factor}`,
  ),
  ...pins.map(({ item, position }) => `Pins ${item} at position ${position}`),
  ...diversity.map(
    ({ attribute, at_most, window }) => `Lists at most ${at_most} of the same ${attribute} among ${window}`,
  ),
];

export function Rules({ model: { name: model } }: { model: Model }) {
  const [editing, setEditing] = useState<Rule>();
  const loaded = useLoad(() => allRules(model));
  const action = useAction();
  const done = () => {
    setEditing(undefined);
    loaded.reload();
  };
  const remove = async (name: string) => {
    const text = name === "default" ? "Lists will no longer be held to it." : "Lists that name it will fail.";
    if (await confirmDeletion(`the rule ${name}`, text))
      await api.delete("/v1/models/{model}/rules/{name}", { model, name }).then(done);
  };
  const actions = (rule: Rule) => (
    <>
      <button type="button" aria-label={`Edit ${rule.name}`} onClick={() => setEditing(rule)}>
        Edit
      </button>
      <Button action={action} onRun={() => remove(rule.name)} label={`Delete ${rule.name}`} class="danger">
        Delete
      </Button>
    </>
  );
  const add = (
    <button type="button" class="primary" onClick={() => setEditing(BLANK)}>
      New rule
    </button>
  );
  return (
    <Loaded from={loaded}>
      {(rules) =>
        editing ? (
          <Editor model={model} rule={editing} taken={rules.map(({ name }) => name)} onDone={done} />
        ) : rules.length === 0 ? (
          <Empty
            title="No rules yet"
            note="A rule filters lists, boosts or pins items, and keeps them varied."
          >
            {add}
          </Empty>
        ) : (
          <>
            <Problem error={action.error} />
            {rules.map((rule) => (
              <Card key={rule.name} title={rule.name} actions={actions(rule)}>
                <ul>
                  {sentencesOf(rule).map((text) => (
                    <li>{text}</li>
                  ))}
                </ul>
                <Warnings texts={rule.warnings} />
              </Card>
            ))}
            <p>{add}</p>
          </>
        )
      }
    </Loaded>
  );
}
