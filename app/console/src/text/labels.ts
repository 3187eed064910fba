// The console's name for each field of the API, on its control and wherever a message names it.

import { words } from "./format";

const LABELS: Record<string, string> = {
  action: "Action",
  append_to: "Add the rows to",
  basket: "Basket",
  columns: "Column names",
  cron: "When",
  dataset: "Data",
  day_first: "Day comes first",
  decimal: "Decimal mark",
  delimiter: "Separator",
  done: "End of an episode",
  encoding: "Encoding",
  event: "Event type",
  events: "Weights of events",
  features: "Columns to learn from",
  force: "Go live even if callers break",
  header: "Has a header",
  header_rows: "Rows in the header",
  item: "Item",
  items: "Attributes of items",
  keep_history: "Learn from the whole history",
  latest_year: "Latest year of two digits",
  leave_out: "Columns to leave out",
  max_storage_bytes: "Storage quota",
  member: "File in the zip",
  missing: "Also counts as missing",
  next_state: "Next state",
  on_bad_row: "Unreadable rows",
  on_decay: "Also run when it gets worse",
  outcomes: "Also learn from outcomes",
  per_label: "Images per label",
  positive: "Positive class",
  promote: "Go live",
  quantity: "Quantity",
  quotes: "Quotes enclose cells",
  rating: "Rating",
  refit: "Refit on all rows",
  reward: "Reward",
  search: "Search",
  sheet: "Sheet",
  skip_columns: "Skip columns",
  skip_footer: "Rows to skip at the end",
  skip_rows: "Lines to skip at the top",
  skip_unreadable: "Skip unreadable files",
  split: "Split",
  "split.column": "Column of sides",
  "split.folds": "Folds",
  "split.group": "Keep together by",
  "split.method": "Split",
  "split.test": "Share for the test",
  "split.time": "Test on the latest by",
  "split.validation": "Share for validation",
  state: "State",
  target: "Target",
  task: "Task",
  threshold: "Threshold",
  time: "Time",
  timeout_seconds: "Time limit in seconds",
  types: "Type",
  unseen_metrics: "Unseen rows",
  metrics: "All rows",
  user: "User",
  users: "Attributes of users",
  weight: "Row weights",
  window_days: "Only the last so many days",
  year_first: "Year comes first",
};

export const hasLabel = (name: string) => Object.hasOwn(LABELS, name);
export const labelOf = (name: string) => (hasLabel(name) && LABELS[name]) || words(name);

export function choiceLabel(value: unknown): string {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (value && typeof value === "object") return Object.values(value).map(choiceLabel).join(", ");
  return String(value ?? "none").replace("if_better", "if it is better");
}

/** What a message has in backticks: a field, and perhaps its value, as in a URL or as in JSON. */
export function parseSetting(text: string): { name: string; value?: unknown } {
  const [, option, written, field, json] = text.match(/^(?:(\w+)=(.*)|"([\w.]+)": (.*))$/s) ?? [];
  if (option) return { name: option, value: written };
  try {
    return field && json ? { name: field, value: JSON.parse(json) } : { name: text };
  } catch {
    return { name: text };
  }
}

export const settingsIn = (message: string) =>
  message
    .split("`")
    .filter((_, i) => i % 2)
    .map(parseSetting);
