import { api, pages } from "../../api/calls";
import { type Alert, isRecommender, type Model } from "../../api/types";
import { modelLink } from "../../routes";
import { when } from "../../text/format";
import { Badge, Card, Empty, Heading } from "../../ui/layout";
import { Message, Notice } from "../../ui/messages";
import { Paged, Table } from "../../ui/tables";

const KINDS: Record<Alert["kind"], [title: string, tone: "bad" | "warn", tab: string]> = {
  decay: ["Worse than promised", "bad", "live"],
  canary_worse: ["Canary is worse", "bad", "live"],
  drift: ["Inputs have drifted", "warn", "drift"],
  schedule_failed: ["Retraining failed", "bad", "schedule"],
  schedule_stopped: ["Retraining stopped", "bad", "schedule"],
  schedule_held_back: ["Retraining held back", "warn", "schedule"],
};

const linkOf = ({ model, kind }: Alert) => modelLink(model, KINDS[kind][2]);
const AlertBadge = ({ alert: { kind, state } }: { alert: Alert }) => (
  <Badge tone={state === "open" ? KINDS[kind][1] : "plain"}>{KINDS[kind][0]}</Badge>
);

export const openAlerts = async (model?: string) =>
  (await pages((cursor) => api.get("/v1/alerts", { model, state: "open", cursor, limit: 1000 }))).items;

/** Without a log nothing can tell that a model is wrong, so that is not called healthy. */
export function Health({ model, alerts }: { model: Model; alerts: Alert[] }) {
  const ofModel = alerts.filter((x) => x.model === model.name);
  const isWatched = model.log || isRecommender(model);
  if (!ofModel.length)
    return (
      <Badge tone={isWatched ? "good" : "plain"}>{isWatched ? "No alerts" : "No alerts, log off"}</Badge>
    );
  return (
    <span class="row">
      {ofModel.map((x) => (
        <a href={linkOf(x)}>
          <AlertBadge alert={x} />
        </a>
      ))}
    </span>
  );
}

export const AlertNotices = ({ alerts }: { alerts: Alert[] }) => (
  <>
    {alerts.map((x) => (
      <Notice tone="warn">
        <a href={linkOf(x)}>
          <b>{KINDS[x.kind][0]}.</b>
        </a>{" "}
        <Message text={x.detail} />
      </Notice>
    ))}
  </>
);

export const AlertTable = ({ alerts, ofOneModel }: { alerts: Alert[]; ofOneModel?: boolean }) => (
  <Table
    label="Alerts"
    rows={alerts.toSorted((a, b) => a.state.localeCompare(b.state))}
    columns={[
      !ofOneModel && ["Model", (x) => <a href={linkOf(x)}>{x.model}</a>],
      ["Alert", (x) => <AlertBadge alert={x} />],
      ["Cause", (x) => <Message text={x.detail} />],
      ["Since", (x) => when(x.created_at)],
      ["Resolved", (x) => (x.resolved_at ? when(x.resolved_at) : "not yet")],
    ]}
  />
);

export const AlertsPage = () => (
  <>
    <Heading title="Alerts" note="An alert is open while its cause lasts, and resolves by itself." />
    <Paged load={(cursor) => api.get("/v1/alerts", { cursor })} every={10}>
      {(alerts) =>
        alerts.length ? (
          <Card>
            <AlertTable alerts={alerts} />
          </Card>
        ) : (
          <Empty title="No alerts" note="Drift, decay and failed retraining show here." />
        )
      }
    </Paged>
  </>
);
