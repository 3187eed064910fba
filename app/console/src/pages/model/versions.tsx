// A model's versions, like beside like.

import { api } from "../../api/calls";
import { useIsAdmin } from "../../api/session";
import type { Model, Version } from "../../api/types";
import { go, modelLink } from "../../routes";
import { counted, listed, percent, quoted, when } from "../../text/format";
import { metric, shownMetrics } from "../../text/metrics";
import { Button } from "../../ui/controls";
import { type Action, useAction } from "../../ui/hooks";
import { Badge, Card } from "../../ui/layout";
import { Problem } from "../../ui/messages";
import { confirmDeletion } from "../../ui/overlays";
import { Paged, Table, type TableColumn } from "../../ui/tables";
import { measuredOn, PARTS } from "../report/figures";
import { Import } from "./import";
import type { OfModel } from "./model";
import { Aliases, Promote, Rollback, Trial } from "./moves";

const MOST_METRICS = 3;

function kindOf(version: Version) {
  const { target, task, positive } = version;
  const what = target && task !== "recommendation" ? `Of ${listed([target].flat().map(quoted))}` : "Measured";
  const reading =
    task === "regression"
      ? " as a number"
      : positive !== null && target
        ? `, with ${quoted(positive)} as positive`
        : "";
  return `${what}${reading}${reading && ","} on ${PARTS[measuredOn(version)]}`;
}

/**
 * Equal for versions whose figures are of the same rows, counted alike. One table may be uploaded twice,
 * so it is told by its size and by the figures of the naive guess.
 */
function rowsOf({ request, split, rows, baseline, feedback, evaluation }: Version) {
  const naive = [baseline.test, baseline.validation, evaluation.baselines];
  const table = naive.some((x) => Object.keys(x ?? {}).length) ? naive : request.dataset;
  const sizes = [rows.train, rows.validation, rows.test];
  return JSON.stringify([table, sizes, request.split, request.seed, request.weight, split, feedback]);
}

function metricColumn(name: string, versions: Version[]): TableColumn<Version> {
  const { label, show, direction } = metric(name);
  const figureOf = (x: Version) => x.metrics[measuredOn(x)][name] ?? Number.NaN;
  const cell = (version: Version) => {
    const value = figureOf(version);
    const rivals = versions.filter((x) => x !== version && rowsOf(x) === rowsOf(version)).map(figureOf);
    const isBest =
      measuredOn(version) !== "train" &&
      rivals.length > 0 &&
      rivals.every((x) => direction * (value - x) > 0);
    if (Number.isNaN(value)) return "–";
    return isBest ? (
      <b class="good">
        ★<span class="unseen"> best:</span> {show(value)}
      </b>
    ) : (
      show(value)
    );
  };
  return [label, cell, "number"];
}

function Name({ model, version }: { model: Model; version: number }) {
  const canary = model.canaries.live;
  return (
    <span class="row">
      <a href={modelLink(model.name, "overview", version)}>Version {version}</a>
      {Object.entries(model.aliases).map(
        ([alias, number]) =>
          number === version && <Badge tone={alias === "live" ? "good" : "plain"}>{alias}</Badge>,
      )}
      {canary?.version === version && <Badge tone="busy">canary, {percent(canary.share)}</Badge>}
      {model.shadows.live?.version === version && <Badge tone="busy">shadow</Badge>}
    </span>
  );
}

function VersionTable({
  title,
  versions,
  action,
  ...props
}: OfModel & { title: string; versions: Version[]; action: Action }) {
  const { model, reload } = props;
  const isAdmin = useIsAdmin();
  const names = new Set(versions.flatMap((x) => shownMetrics(x.metrics[measuredOn(x)])));
  const first = [versions[0]?.objective ?? "", "accuracy", "mae", "auc"].filter((name) => names.has(name));
  const shown = [...new Set([...first, ...names])].slice(0, MOST_METRICS);
  const rowSets = [...new Set(versions.map(rowsOf))].reverse();
  const remove = async (version: number) => {
    if (!(await confirmDeletion(`version ${version}`, "Its weights and its report go."))) return;
    await api.delete("/v1/models/{model}/versions/{version}", { model: model.name, version });
    go(modelLink(model.name, "versions"));
    reload();
  };
  const actions = ({ version }: Version) =>
    version !== model.aliases.live && (
      <>
        <Promote {...props} action={action} version={version} />
        {isAdmin && (
          <Button
            action={action}
            onRun={() => remove(version)}
            label={`Delete version ${version}`}
            class="danger"
          >
            Delete
          </Button>
        )}
      </>
    );
  return (
    <>
      <h3>{title}</h3>
      <Table
        label={title}
        rows={versions}
        keyOf={(x) => x.version}
        columns={[
          ["Version", (x) => <Name model={model} version={x.version} />],
          ["Family", (x) => x.family],
          rowSets.length > 1 && ["Rows", (x) => `set ${rowSets.indexOf(rowsOf(x)) + 1}`],
          ...shown.map((name) => metricColumn(name, versions)),
          ["Trained", (x) => when(x.created_at)],
          ["Actions", actions, "actions"],
        ]}
      />
    </>
  );
}

function DeleteModel({ model }: { model: Model }) {
  const action = useAction();
  const remove = async () => {
    const text = `Requests to it will fail. Its ${counted(model.versions.length, "version")}, its log, feedback and schedule go. Datasets stay.`;
    if (!(await confirmDeletion(quoted(model.name), text))) return;
    await api.delete("/v1/models/{model}", { model: model.name });
    go("#/models");
  };
  if (!useIsAdmin()) return null;
  return (
    <Card title="Delete the model" note="With all its versions, and all that it has recorded.">
      <p>
        <Button action={action} onRun={remove} class="danger">
          Delete {model.name}
        </Button>
      </p>
      <Problem error={action.error} />
    </Card>
  );
}

export function Versions(props: OfModel) {
  const { model } = props;
  const action = useAction();
  const note = (
    <>
      ★ marks the best of those that were measured on the same rows. For others,{" "}
      <a href={modelLink(model.name, "files")}>compare on a file</a>.
    </>
  );
  return (
    <>
      {model.versions.length > 0 && (
        <>
          <Card
            title="Versions"
            note={model.versions.length > 1 && note}
            actions={<Rollback {...props} action={action} />}
          >
            <Problem error={action.error} />
            <Paged
              load={(cursor) =>
                api.get("/v1/models/{model}/versions", { model: model.name, cursor, limit: 10 })
              }
              keys={[model.versions]}
            >
              {(versions) =>
                [...Map.groupBy(versions, kindOf)].map(([title, alike]) => (
                  <VersionTable key={title} {...props} title={title} versions={alike} action={action} />
                ))
              }
            </Paged>
          </Card>
          <Trial {...props} />
          <Aliases {...props} />
        </>
      )}
      <div class="grid">
        <Import into={model.name} />
        <DeleteModel model={model} />
      </div>
    </>
  );
}
