// What a model's page opens with: what it predicts, how well, how it does live, and what to do next.

import { api } from "../../api/calls";
import { type Alert, isActive, isRecommender, type Model, type Version } from "../../api/types";
import { datasetLink, modelLink } from "../../routes";
import { counted, listed, quoted, when } from "../../text/format";
import { useAction, useLoad } from "../../ui/hooks";
import { Card } from "../../ui/layout";
import { Loaded, Problem } from "../../ui/messages";
import { useDataset } from "../data/picker";
import { JobTable } from "../jobs/jobs";
import { AlertNotices, openAlerts } from "../live/alerts";
import { hasOutcomes, LiveSummary } from "../live/live";
import { scheduleOf } from "../live/schedule";
import { VersionFigures } from "../report/figures";
import { canDiagnose } from "./diagnosis";
import type { OfModel } from "./model";
import { Promote } from "./moves";
import { Remedies } from "./remedies";

function purposeOf({ task, target, inputs, classes }: Version) {
  const names = inputs.map(({ name }) => name);
  const from = names.length > 4 ? counted(names.length, "column") : listed(names.map(quoted));
  const labels =
    classes && classes.length <= 4 && task === "classification" ? ` (${classes.join(" or ")})` : "";
  const purposes: Record<string, string> = {
    clustering: `Groups rows by ${from}`,
    projection: `Condenses ${from} into components`,
    anomaly: `Finds rows that are unusual in ${from}`,
    recommendation: "Recommends items to users",
    control: `Chooses an action from ${from}`,
  };
  return purposes[task] ?? `Predicts ${listed([target ?? []].flat().map(quoted))}${labels} from ${from}`;
}

function About({ version, ...props }: OfModel & { version: Version }) {
  const dataset = useDataset(version.dataset);
  const action = useAction();
  const { learned_from: rows } = version.rows;
  const source = dataset ? (
    <a href={datasetLink(dataset.id)}>{dataset.name}</a>
  ) : version.job ? (
    "the stored feedback"
  ) : (
    "data that was not imported with it"
  );
  const note = dataset !== undefined && (
    <>
      Version {version.version}, {version.family}. It learned from {rows ? `${counted(rows, "row")} of ` : ""}
      {source} on {when(version.created_at)}.
    </>
  );
  const isLive = version.version === props.model.aliases.live;
  return (
    <Card
      title={purposeOf(version)}
      note={note}
      actions={!isLive && <Promote {...props} action={action} version={version.version} />}
    >
      <Problem error={action.error} />
      <p class="lead">{version.summary}</p>
      <Remedies version={version} />
    </Card>
  );
}

type Step = [applies: unknown, text: string, tab: string, version?: number];

function NextSteps({ model, version, alerts }: { model: Model; version: Version; alerts: Alert[] }) {
  const schedule = useLoad(() => scheduleOf(model));
  const [live, newest] = [model.aliases.live, model.versions.at(-1)];
  const hasTrial = model.canaries.live || model.shadows.live;
  const steps: Step[] = [
    [
      alerts.some(({ kind }) => kind === "decay" || kind === "drift"),
      "Train again on newer data",
      "train",
      live,
    ],
    [hasTrial, "See how the version on trial does, and decide", "live"],
    [!hasTrial && newest !== live, `Compare version ${newest} with the live one`, "versions"],
    [isRecommender(model), "Look at a user's list", "lists", version.version],
    [!isRecommender(model), "Try a prediction, and copy it as code", "try", version.version],
    [canDiagnose(version), "Find out what would make it better", "diagnosis", version.version],
    [hasOutcomes(version) && !model.log, "Log its predictions, to learn whether it stays right", "live"],
    [schedule.data === null, "Retrain it on a schedule", "schedule"],
  ];
  return (
    <Card title="What to do next">
      <ul>
        {steps
          .filter(([applies]) => applies)
          .slice(0, 4)
          .map(([, text, tab, number]) => (
            <li>
              <a href={modelLink(model.name, tab, number)}>{text}</a>
            </li>
          ))}
      </ul>
    </Card>
  );
}

export function Overview({ version, ...props }: OfModel & { version?: Version }) {
  const { model } = props;
  const alerts = useLoad(() => openAlerts(model.name), [], { every: 10 });
  const jobs = useLoad(() => api.get("/v1/jobs", { model: model.name, limit: 10 }), [], { every: 5 });
  const active = jobs.data?.items.filter(isActive) ?? [];
  return (
    <>
      {version ? (
        <About {...props} version={version} />
      ) : (
        <Card title="No version yet">
          <p>It serves lists from its catalog, and takes feedback. Once there is some, train it.</p>
        </Card>
      )}
      {active.length > 0 && (
        <Card title="At work">
          <JobTable jobs={active} />
        </Card>
      )}
      <Loaded from={alerts}>
        {(open) => (
          <div class="grid">
            <Card title="How it does live">
              <LiveSummary model={model} version={version} />
              <AlertNotices alerts={open} />
            </Card>
            {version && <NextSteps model={model} version={version} alerts={open} />}
          </div>
        )}
      </Loaded>
      {version && <VersionFigures version={version} />}
    </>
  );
}
