// How a model does in use: on outcomes, or for a recommender on clicks.

import { useState } from "preact/hooks";
import { api } from "../../api/calls";
import { isRecommender, type Model, type Schemas, type Version } from "../../api/types";
import { modelLink } from "../../routes";
import { counted, percent, words } from "../../text/format";
import { metric } from "../../text/metrics";
import { BareSelect, type Option } from "../../ui/controls";
import { useAction, useFields, useLoad } from "../../ui/hooks";
import { Badge, Card } from "../../ui/layout";
import { Loaded, Message, Problem } from "../../ui/messages";
import { Paged } from "../../ui/tables";
import type { OfModel } from "../model/model";
import { Promote, Rollback } from "../model/moves";
import { AlertTable } from "./alerts";
import { Clicks } from "./clicks";
import { hasDrift } from "./drift";
import { LogCard } from "./log";
import { Outcomes, State } from "./outcomes";

export const hasOutcomes = ({ target, feedback, task }: Version) =>
  Boolean(target) && !feedback && task !== "control";
const isMeasured = (model: Model, version?: Version) =>
  isRecommender(model) || Boolean(model.log && version && hasOutcomes(version));

export function LiveSummary({ model, version }: { model: Model; version?: Version }) {
  const params = { model: model.name, version: version?.version };
  const loaded = useLoad(
    async () => (isMeasured(model, version) ? api.get("/v1/models/{model}/performance", params) : null),
    [model.log],
  );
  const link = <a href={modelLink(model.name, "live")}>See more.</a>;
  return (
    <Loaded from={loaded}>
      {(answer) => {
        const [measured] = answer?.versions ?? [];
        if (version && !isMeasured(model, version)) {
          return (
            <p>
              {hasOutcomes(version)
                ? "That is not known, as its predictions are not logged."
                : "It has no outcomes to be measured on."}{" "}
              {hasDrift(version) && (
                <a href={modelLink(model.name, "drift")}>See whether its inputs drift.</a>
              )}
            </p>
          );
        }
        if (!measured || ("lists" in measured && measured.lists === 0))
          return <p>It has answered nothing in the last 30 days.</p>;
        if ("lists" in measured) {
          return (
            <p>
              Of {counted(measured.lists, "list")} in 30 days, {percent(measured.metrics.click_rate)} got a
              click, and {percent(measured.metrics.conversion_rate)} a conversion. {link}
            </p>
          );
        }
        const name = ["accuracy", "mae", "f1"].find((x) => x in measured.metrics) ?? "";
        const { label, show } = metric(name);
        const figures = name
          ? `${label} is ${show(measured.metrics[name])} on ${counted(measured.rows, "outcome")}, where ${show(measured.expected[name])} was promised.`
          : `${counted(measured.predictions, "prediction")}, and no outcome yet.`;
        return (
          <p>
            <State state={measured.state} /> {figures} {link}
          </p>
        );
      }}
    </Loaded>
  );
}

type Trial = Schemas["Performance"]["comparisons"][number];

function Verdict({ trial: { kind, alias, version, verdict, detail }, ...props }: OfModel & { trial: Trial }) {
  const action = useAction();
  const tone = verdict === "better" ? "good" : verdict === "worse" ? "bad" : "plain";
  const actions = (
    <>
      {alias === "live" && <Promote {...props} action={action} version={version} />}
      <Rollback {...props} action={action} alias={alias} />
    </>
  );
  return (
    <Card
      title={
        <>
          {words(kind)}: version {version} <Badge tone={tone}>{verdict}</Badge>
        </>
      }
      actions={actions}
    >
      <p>
        <Message text={detail} />
      </p>
      <Problem error={action.error} />
    </Card>
  );
}

const PERIODS = [1, 7, 30, 90, 365].map((days): Option<number> => [days, `The last ${counted(days, "day")}`]);

function Performance({ version, revision, ...props }: OfModel & { version?: Version; revision: number }) {
  const { model } = props;
  const [{ days, by }, bind] = useFields({ days: 30, by: isRecommender(model) ? "kind" : undefined });
  const load = () => api.get("/v1/models/{model}/performance", { model: model.name, days, by });
  const loaded = useLoad(load, [days, by, model, revision], { every: 15, keepPrevious: true });
  const period = <BareSelect aria-label="Period" options={PERIODS} {...bind("days")} />;
  return (
    <Loaded from={loaded}>
      {(answer) => (
        <>
          {answer.comparisons.map((trial) => (
            <Verdict key={trial.alias + trial.kind} {...props} trial={trial} />
          ))}
          {"log" in answer ? (
            version && <Outcomes answer={answer} version={version} period={period} by={bind("by")} />
          ) : (
            <Clicks answer={answer} period={period} />
          )}
        </>
      )}
    </Loaded>
  );
}

export function Live({ version, ...props }: OfModel & { version?: Version }) {
  const { model } = props;
  const [revision, setRevision] = useState(0);
  return (
    <>
      {isMeasured(model, version) && <Performance {...props} version={version} revision={revision} />}
      <Paged load={(cursor) => api.get("/v1/alerts", { model: model.name, cursor, limit: 10 })} every={10}>
        {(alerts) =>
          alerts.length > 0 && (
            <Card title="Alerts">
              <AlertTable alerts={alerts} ofOneModel />
            </Card>
          )
        }
      </Paged>
      {version && !isRecommender(model) && (
        <LogCard
          {...props}
          takesOutcomes={hasOutcomes(version)}
          revision={revision}
          onChange={() => setRevision(revision + 1)}
        />
      )}
    </>
  );
}
