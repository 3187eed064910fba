// Moving aliases: promotions, rollbacks, canaries and shadows.

import { api, hasCode } from "../../api/calls";
import { useIsAdmin } from "../../api/session";
import { isRecommender, type Schemas } from "../../api/types";
import { explain } from "../../text/errors";
import { percent, when } from "../../text/format";
import { Button, Form, NumberField, type Option, Select, Text } from "../../ui/controls";
import { type Action, useAction, useFields, useLoad } from "../../ui/hooks";
import { Card, Fold } from "../../ui/layout";
import { Problem } from "../../ui/messages";
import { confirm, confirmDeletion } from "../../ui/overlays";
import { Paged, Table } from "../../ui/tables";
import type { OfModel } from "./model";

/** Asks before it breaks callers. */
async function carefully(call: (force: boolean) => Promise<unknown>, reload: () => void) {
  try {
    await call(false);
  } catch (error) {
    if (!hasCode(error, "breaking_change")) throw error;
    const question = {
      title: "This would break callers",
      text: explain(error),
      verb: "Move it anyway",
      isDangerous: true,
    };
    if (await confirm(question)) await call(true);
  } finally {
    reload();
  }
}

const move = ({ model, reload }: OfModel, body: Schemas["Move"], alias = "live") =>
  carefully(
    (force) =>
      api.put("/v1/models/{model}/aliases/{alias}", { model: model.name, alias }, { ...body, force }),
    reload,
  );

export const Promote = ({ version, action, ...props }: OfModel & { version: number; action: Action }) => (
  <Button action={action} onRun={() => move(props, { version })} label={`Promote version ${version}`}>
    Promote
  </Button>
);

/** It names where it leads, and the service refuses it if that has changed meanwhile. */
export function Rollback({
  model,
  reload,
  action,
  alias = "live",
}: OfModel & { action: Action; alias?: string }) {
  const params = { model: model.name, alias };
  const target = useLoad(() => api.get("/v1/models/{model}/aliases/{alias}/rollback", params), [model], {
    keepPrevious: true,
  });
  const to = target.data?.version;
  if (!to) return null;
  const trials = [model.canaries[alias] && "canary", model.shadows[alias] && "shadow"].filter(Boolean);
  const text = trials.length ? `End the ${trials.join(" and ")}` : `Roll back to version ${to}`;
  const call = (force: boolean) =>
    api.post("/v1/models/{model}/aliases/{alias}/rollback", params, { to, force });
  return (
    <Button action={action} onRun={() => carefully(call, reload)}>
      {text}
    </Button>
  );
}

export const versionOptions = (versions: number[]) =>
  versions.toReversed().map((x): Option<number> => [x, `Version ${x}`]);

export function Trial(props: OfModel) {
  const { model } = props;
  const live = model.aliases.live ?? 0;
  const others = model.versions.filter((x) => x !== live);
  const [values, bind] = useFields({ kind: "canary", version: 0, share: 10 as number | undefined });
  const version = others.includes(values.version) ? values.version : others.at(-1);
  if (!version) return null;
  const isCanary = values.kind === "canary";
  const trials = { canary: model.canaries.live, shadow: model.shadows.live };
  const start = () =>
    move(props, {
      version: live,
      ...trials,
      [values.kind]: isCanary ? { version, share: (values.share ?? 0) / 100 } : { version },
    });
  const kinds: Option<string>[] = [
    ["canary", "a canary"],
    ...(isRecommender(model) ? [] : [["shadow", "a shadow"] as const]),
  ];
  const hint = isCanary
    ? "It answers a share of the requests."
    : "It scores the logged rows, and callers never see that.";
  return (
    <Card
      title="Try a version beside the live one"
      note="Its verdict shows under Live, once outcomes or clicks arrive."
    >
      <Form verb={`Start the ${values.kind}`} onSubmit={start}>
        <div class="fields">
          <Select
            label="Version to try"
            options={versionOptions(others)}
            {...bind("version")}
            value={version}
          />
          <Select label="Try it as" hint={hint} options={kinds} {...bind("kind")} />
          {isCanary && (
            <NumberField label="Percent of requests" required min={0.01} max={99.99} {...bind("share")} />
          )}
        </div>
        {!model.log && !isRecommender(model) && (
          <p class="muted">A verdict needs the prediction log, which is off. Turn it on under Live.</p>
        )}
      </Form>
    </Card>
  );
}

const REASONS = {
  first: "First version",
  promote: "Promoted by a training",
  move: "Moved",
  rollback: "Rolled back",
  delete: "Deleted",
};

export function Aliases(props: OfModel) {
  const { model, reload } = props;
  const [values, bind] = useFields({ alias: "", version: 0 });
  const version = model.versions.includes(values.version) ? values.version : (model.versions.at(-1) ?? 0);
  const action = useAction();
  const isAdmin = useIsAdmin();
  const others = Object.entries(model.aliases).filter(([name]) => name !== "live");
  const remove = async (alias: string) => {
    if (!(await confirmDeletion(`the alias ${alias}`, "Requests that name it will fail."))) return;
    await api.delete("/v1/models/{model}/aliases/{alias}", { model: model.name, alias }).then(reload);
  };
  const actions = (alias: string) => (
    <>
      <Rollback {...props} action={action} alias={alias} />
      {isAdmin && (
        <Button action={action} onRun={() => remove(alias)} label={`Delete ${alias}`} class="danger">
          Delete
        </Button>
      )}
    </>
  );
  const beside = ({ canary, shadow }: Schemas["AliasMove"]) =>
    [canary && `canary ${canary.version} at ${percent(canary.share)}`, shadow && `shadow ${shadow.version}`]
      .filter(Boolean)
      .join(", ");
  return (
    <Card title="Aliases" note="Callers may name one, such as “staging”, in place of the live version.">
      {others.length > 0 && (
        <Table
          label="Aliases"
          rows={others}
          keyOf={([name]) => name}
          columns={[
            ["Alias", ([name]) => name],
            ["Version", ([, number]) => number, "number"],
            ["Actions", ([name]) => actions(name), "actions"],
          ]}
        />
      )}
      <Problem error={action.error} />
      <Fold title="Set an alias">
        <Form verb="Set alias" onSubmit={() => move(props, { version }, values.alias)}>
          <div class="fields">
            <Text
              label="Alias"
              required
              pattern="[A-Za-z_][A-Za-z0-9_\-]*"
              title="A letter first, then letters, digits, - and _"
              {...bind("alias")}
            />
            <Select
              label="For"
              options={versionOptions(model.versions)}
              {...bind("version")}
              value={version}
            />
          </div>
        </Form>
      </Fold>
      <Fold title="What has been live">
        <Paged
          load={(cursor) =>
            api.get("/v1/models/{model}/aliases/{alias}/history", {
              model: model.name,
              alias: "live",
              cursor,
              limit: 10,
            })
          }
          keys={[model]}
        >
          {(moves) => (
            <Table
              label="What has been live"
              rows={moves}
              columns={[
                ["When", (x) => when(x.created_at)],
                ["Version", (x) => x.version, "number"],
                ["Beside it", (x) => beside(x) || "–"],
                ["Why", (x) => REASONS[x.reason]],
              ]}
            />
          )}
        </Paged>
      </Fold>
    </Card>
  );
}
