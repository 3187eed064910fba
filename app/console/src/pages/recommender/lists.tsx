// Look at a recommender's lists, and write those of all users to a file.

import { useState } from "preact/hooks";
import { api } from "../../api/calls";
import type { Model, Schemas, Version } from "../../api/types";
import { openJob } from "../../routes";
import { figure } from "../../text/format";
import {
  Checks,
  Form,
  FormatField,
  NumberField,
  type Option,
  plainOptions,
  Select,
  splitList,
  Text,
  TextList,
} from "../../ui/controls";
import { useFields, useLoad } from "../../ui/hooks";
import { Card } from "../../ui/layout";
import { Loaded } from "../../ui/messages";
import { Table } from "../../ui/tables";
import { attributesOf, titleAmong, titleOf } from "./attributes";
import { allRules } from "./rules";

type Kind = "user" | "again" | "popular" | "trending" | "similar" | "together";
type Query = { kind: Kind; id: string; rules?: string; filter: string[]; n?: number };
type Context = {
  model: string;
  version?: number;
  attributes: string[];
  hasRatings: boolean;
  rules: Option<string | undefined>[];
};

const KINDS: Option<Kind>[] = [
  ["user", "for a user"],
  ["again", "to buy again"],
  ["popular", "popular"],
  ["trending", "trending this week"],
  ["similar", "similar to an item"],
  ["together", "bought together"],
];
const SOURCES: Record<Schemas["ItemList"]["source"], string> = {
  personal: "Recommended",
  popular: "Popular",
  similar: "Similar",
  attributes: "Alike in their attributes",
  together: "Bought together",
  history: "Their history",
};
const REASONS: Record<Schemas["ItemReason"]["kind"], string> = {
  bought_before: "Bought before",
  viewed: "Looked at",
  chosen_with: "Chosen with",
  alike: "Like",
  trending: "Trending",
  popular: "Popular",
  pinned: "Pinned by a rule",
};
const isOfUser = (kind: Kind) => kind === "user" || kind === "again";

function fetchLists({ kind, id, ...options }: Query, { model, version, attributes }: Context) {
  const base = { model, version, fields: [titleAmong(attributes) ?? []].flat() };
  const params = { ...base, ...options, explain: true };
  if (kind === "similar" || kind === "together")
    return [api.get(`/v1/models/{model}/${kind}`, { ...params, item: splitList(id) })];
  if (!isOfUser(kind))
    return [api.get("/v1/models/{model}/popular", { ...params, days: kind === "trending" ? 7 : undefined })];
  const user = id.trim();
  return [
    api.get("/v1/models/{model}/recommendations", {
      ...params,
      user,
      seen: kind === "again" ? "only" : "exclude",
    }),
    api.get("/v1/models/{model}/history", { ...base, user }),
  ];
}

function List({ list: { source, items }, attributes, hasRatings }: Context & { list: Schemas["ItemList"] }) {
  const title = titleAmong(attributes);
  const why = ({ reason }: Schemas["ListedItem"]) =>
    reason && `${REASONS[reason.kind]} ${reason.item ? titleOf(reason, title) : ""}`;
  return (
    <Card title={SOURCES[source]} note={items.length === 0 && "There is nothing to list."}>
      {items.length > 0 && (
        <Table
          dense
          label={SOURCES[source]}
          rows={items}
          columns={[
            ["Id", (x) => x.item],
            title !== undefined && ["Item", (x) => titleOf(x, title)],
            items.some((x) => x.reason) && ["Why", why],
            items.some((x) => x.rating !== null) &&
              hasRatings && [
                source === "history" ? "Rating" : "Predicted rating",
                (x) => figure(x.rating),
                "number",
              ],
          ]}
        />
      )}
    </Card>
  );
}

function Browse(context: Context) {
  const [query, bind] = useFields<Query>({ kind: "user", id: "", filter: [], n: 10 });
  const [lists, setLists] = useState<Schemas["ItemList"][]>([]);
  const show = async () => {
    setLists([]);
    setLists(await Promise.all(fetchLists(query, context)));
  };
  const isOfItem = query.kind === "similar" || query.kind === "together";
  return (
    <>
      <Card title="Look at a list" note="It counts among the lists served.">
        <Form verb="Show" onSubmit={show}>
          <div class="fields">
            <Select label="List" options={KINDS} {...bind("kind")} />
            {isOfUser(query.kind) && <Text label="User" required placeholder="an id" {...bind("id")} />}
            {isOfItem && (
              <Text label="Items" required placeholder="ids, separated by commas" {...bind("id")} />
            )}
            <Select label="Rule" options={context.rules} {...bind("rules")} />
            <TextList label="Filters" placeholder="such as year:>=1990" {...bind("filter")} />
            <NumberField label="Length" min={1} max={1000} step={1} {...bind("n")} />
          </div>
        </Form>
      </Card>
      <div class="grid">
        {lists.map((list) => (
          <List {...context} list={list} />
        ))}
      </div>
    </>
  );
}

function ForEveryone({ model, version, attributes, rules }: Context) {
  const [values, bind] = useFields<{
    n?: number;
    rules?: string;
    fields: string[];
    format: "csv" | "parquet";
  }>({ n: 10, fields: [], format: "csv" });
  const write = () => api.post("/v1/models/{model}/lists", { model }, { ...values, version }).then(openJob);
  return (
    <Card title="Lists for everyone" note="A file with each user's list, such as for a newsletter.">
      <Form verb="Write the lists" onSubmit={write}>
        <div class="fields">
          <NumberField label="Items for each" min={1} step={1} {...bind("n")} />
          <Select label="With the rule" options={rules} {...bind("rules")} />
          <FormatField {...bind("format")} />
          {attributes.length > 0 && (
            <Checks label="Attributes to add" names={attributes} {...bind("fields")} />
          )}
        </div>
      </Form>
    </Card>
  );
}

export function Lists({ model, version }: { model: Model; version?: Version }) {
  const loaded = useLoad(() => Promise.all([attributesOf(model, version), allRules(model.name)]));
  return (
    <Loaded from={loaded}>
      {([attributes, stored]) => {
        const names = stored.map(({ name }) => name);
        const rules: Context["rules"] = [
          [undefined, names.includes("default") ? "default" : "none"],
          ...plainOptions(names.filter((x) => x !== "default")),
        ];
        const context = {
          model: model.name,
          version: version?.version,
          attributes,
          rules,
          hasRatings: version?.feedback?.kind !== "implicit",
        };
        return (
          <>
            <Browse {...context} />
            {version && <ForEveryone {...context} />}
          </>
        );
      }}
    </Loaded>
  );
}
