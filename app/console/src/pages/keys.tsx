import { useState } from "preact/hooks";
import { api } from "../api/calls";
import type { Schemas } from "../api/types";
import { bytes, quoted, when } from "../text/format";
import { Button, Form, NumberField, plainOptions, Select, Text, TextList } from "../ui/controls";
import { useAction, useFields } from "../ui/hooks";
import { Badge, Card, Fold, Heading } from "../ui/layout";
import { Problem } from "../ui/messages";
import { confirmDeletion } from "../ui/overlays";
import { Secret } from "../ui/secret";
import { Paged, Table } from "../ui/tables";

type Key = Schemas["Key"];
const ROLES: Record<Key["role"], string> = {
  predict: "Predicts and fetches lists.",
  engage: "Also writes feedback and outcomes, and makes tokens.",
  train: "Also uploads, trains and promotes.",
  admin: "Everything, keys and deletion included.",
};
const QUOTA = { label: "Storage quota in MB", placeholder: "no limit", min: 0 };
const inBytes = (megabytes?: number) => (megabytes === undefined ? null : Math.round(megabytes * 1e6));

function NewKey({ onMade }: { onMade: () => void }) {
  type Draft = {
    name: string;
    role: Key["role"];
    models: string[];
    rate?: number;
    quota?: number;
    days?: number;
  };
  const [{ name, role, models, rate, quota, days }, bind] = useFields<Draft>({
    name: "",
    role: "predict",
    models: [],
  });
  const [secret, setSecret] = useState<string>();
  const create = async () => {
    setSecret(undefined);
    const limits = {
      requests_per_minute: rate,
      max_storage_bytes: inBytes(quota),
      ttl_seconds: days && Math.ceil(days * 86_400),
    };
    setSecret(
      (await api.post("/v1/keys", {}, { name, role, models: models.length ? models : null, ...limits })).key,
    );
    onMade();
  };
  return (
    <Card title="A new key">
      <Form verb="Create key" onSubmit={create}>
        <div class="fields">
          <Text label="Name" required {...bind("name")} />
          <Select
            label="Role"
            hint={ROLES[role]}
            options={plainOptions(Object.keys(ROLES) as Key["role"][])}
            {...bind("role")}
          />
          <TextList
            label="Only these models"
            placeholder="all"
            hint="Separate names by commas."
            {...bind("models")}
          />
        </div>
        <Fold title="Limits">
          <div class="fields">
            <NumberField
              label="Requests a minute"
              placeholder="no limit"
              min={1}
              step={1}
              {...bind("rate")}
            />
            <NumberField {...QUOTA} {...bind("quota")} />
            <NumberField label="Days until it expires" placeholder="never" min={0} {...bind("days")} />
          </div>
        </Fold>
      </Form>
      <Secret text={secret} />
    </Card>
  );
}

function Quota({ of: key, onDone }: { of: Key; onDone: () => void }) {
  const [quota, setQuota] = useState(
    key.max_storage_bytes === null ? undefined : key.max_storage_bytes / 1e6,
  );
  const save = () =>
    api.patch("/v1/keys/{id}", { id: key.id }, { max_storage_bytes: inBytes(quota) }).then(onDone);
  return (
    <Form verb="Save quota" onSubmit={save}>
      <NumberField {...QUOTA} value={quota} onValue={setQuota} />
    </Form>
  );
}

function stateOf({ revoked_at, expires_at }: Key) {
  if (revoked_at) return "revoked";
  return expires_at && new Date(expires_at) < new Date() ? "expired" : "active";
}

export function Keys() {
  const [changes, setChanges] = useState(0);
  const [editing, setEditing] = useState<string>();
  const action = useAction();
  const changed = () => {
    setEditing(undefined);
    setChanges((x) => x + 1);
  };
  const revoke = async ({ id, name }: Key) => {
    const text = "Whatever uses it stops working, and so do its jobs and schedules.";
    if (await confirmDeletion(quoted(name), text, "Revoke"))
      await api.delete("/v1/keys/{id}", { id }).then(changed);
  };
  const storage = (x: Key) =>
    bytes(x.storage_bytes) + (x.max_storage_bytes === null ? "" : ` of ${bytes(x.max_storage_bytes)}`);
  const actions = (x: Key) => (
    <>
      <button
        type="button"
        aria-label={`Quota of ${x.name}`}
        onClick={() => setEditing(editing === x.id ? undefined : x.id)}
      >
        Quota
      </button>
      <Button action={action} onRun={() => revoke(x)} label={`Revoke ${x.name}`}>
        Revoke
      </Button>
    </>
  );
  return (
    <>
      <Heading title="Keys" />
      <NewKey onMade={changed} />
      <Problem error={action.error} />
      <Paged load={(cursor) => api.get("/v1/keys", { cursor })} keys={[changes]}>
        {(keys) => (
          <Card>
            <Table
              label="Keys"
              rows={keys}
              keyOf={(x) => x.id}
              columns={[
                ["Name", (x) => x.name],
                ["Role", (x) => x.role],
                ["Models", (x) => x.models?.join(", ") ?? "all"],
                ["Storage", (x) => (editing === x.id ? <Quota of={x} onDone={changed} /> : storage(x))],
                ["Expires", (x) => (x.expires_at ? when(x.expires_at) : "never")],
                [
                  "State",
                  (x) => <Badge tone={stateOf(x) === "active" ? "good" : "plain"}>{stateOf(x)}</Badge>,
                ],
                ["Actions", (x) => stateOf(x) === "active" && actions(x), "actions"],
              ]}
            />
          </Card>
        )}
      </Paged>
    </>
  );
}
