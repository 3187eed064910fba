// What each metric is called, what it means, and how it is shown.

import { figure, percent, words } from "./format";

/** A share is shown as a percentage. For an error lower is better, and a plain figure is neither. */
type Kind = "share" | "score" | "error" | "plain" | "plain share";

const METRICS: Record<string, [label: string, kind: Kind, meaning: string]> = {
  accuracy: ["Accuracy", "share", "How often it is right."],
  weighted_accuracy: ["Weighted accuracy", "share", "Accuracy with the classes' weights."],
  exact_match: ["Exact match", "share", "How often every label is right."],
  precision: ["Precision", "share", "How many of those that it names are right."],
  recall: ["Recall", "share", "How many of the real ones it finds."],
  f1: ["F1", "score", "Precision and recall in one figure."],
  auc: ["AUC", "score", "How well it ranks. 0.5 is chance, and 1 is perfect."],
  average_precision: ["Average precision", "score", "Precision over all thresholds."],
  log_loss: ["Log loss", "error", "How far off its probabilities are."],
  weighted_log_loss: ["Weighted log loss", "error", "Log loss with the classes' weights."],
  error_rate: ["Error rate", "error", "How often it is wrong."],
  mae: ["Mean error (MAE)", "error", "How far off it is on average."],
  rmse: ["RMSE", "error", "As the mean error, with large ones counting more."],
  mse: ["MSE", "error", "The square of the RMSE."],
  r2: ["R²", "score", "The share of the variance that it explains."],
  poisson_deviance: ["Poisson deviance", "error", "An error for counts."],
  tweedie_deviance: ["Tweedie deviance", "error", "An error for amounts that are often zero."],
  cost: ["Cost", "error", "The mean cost of a row."],
  explained_variance: ["Explained variance", "share", "How much of the spread it accounts for."],
  reconstruction_error: ["Reconstruction error", "error", "What the components lose of a row."],
  mean_score: ["Mean score", "plain", "How unusual the rows are on average."],
  flagged_share: ["Flagged", "plain share", "The rows that it takes for anomalies."],
  ndcg_at_k: ["NDCG", "score", "How near the top the liked items are."],
  precision_at_k: ["Precision", "share", "How many of the listed items are liked."],
  recall_at_k: ["Recall", "share", "How many of the liked items are listed."],
  coverage: ["Coverage", "share", "How many of the choices it makes use of."],
  click_rate: ["Click rate", "share", "The lists that got a click."],
  conversion_rate: ["Conversion rate", "share", "The lists that led to a purchase or a good rating."],
  bellman_error: ["Bellman error", "error", "How far its values are from agreeing with each other."],
  estimated_return: ["Estimated return", "score", "What it expects its own actions to earn."],
  logged_return: ["Logged return", "plain", "What the logged actions earned."],
  rows_covered: ["Rows covered", "share", "The rows whose state it has data for."],
  agreement: ["Agreement", "plain share", "How often it picks the logged action."],
};

/** Most lie between 0 and 1, and line up best with as many decimals each. */
const score = (value?: number | null) =>
  typeof value === "number" && Math.abs(value) <= 1
    ? value.toFixed(3).replace("-0.000", "0.000")
    : figure(value);

export function metric(name: string) {
  const length = name.match(/_at_(\d+)$/)?.[1];
  const [label, kind, meaning] = METRICS[name.replace(/_at_\d+$/, "_at_k")] ?? [words(name), "plain", ""];
  const show = kind.endsWith("share") ? percent : kind === "score" ? score : figure;
  return {
    label: length ? `${label} at ${length}` : label,
    meaning,
    show,
    isShare: show === percent,
    span: (interval?: number[] | null) => interval?.map((x) => show(x)).join(" to "),
    /** 1 where higher is better, -1 where lower is, and otherwise 0. */
    direction: kind === "error" ? -1 : kind.startsWith("plain") ? 0 : 1,
  };
}

/** The MSE says nothing that the RMSE does not. */
export const shownMetrics = (metrics: object) => Object.keys(metrics).filter((name) => name !== "mse");

/** The service's sentences name metrics as its JSON does. */
export const withMetricLabels = (text: string) =>
  text.replace(/(?<!['\w])[a-z0-9]+(_[a-z0-9]+)+(?!['\w])|(?<!['\w])(rmse|mae|auc)(?!['\w])/g, (name) =>
    name in METRICS || /_at_\d+$/.test(name)
      ? metric(name).label.replace(/^[A-Z](?=[a-z])/, (x) => x.toLowerCase())
      : name,
  );
