// What the console says of an error, by its code. For any other code the service's detail will do.

import { ApiError } from "../api/calls";

const BY_CODE: Record<string, string> = {
  alias_moved: "Someone has moved this meanwhile, so nothing was rolled back. Look again before you retry.",
  dataset_not_found: "This dataset does not exist. It may have been deleted.",
  invalid_cursor: "The list has changed. Reload the page.",
  job_not_found: "This job does not exist. It may have been deleted.",
  key_invalid: "This key or link is unknown, used up or revoked.",
  key_missing: "Enter a key.",
  live_is_required: "A model always has a live version. Promote another, or delete the model.",
  log_is_off: "The prediction log is off. Turn it on under Live.",
  model_not_found: "This model does not exist. It appears once its first training has finished.",
  no_feedback: "There is no feedback to learn from yet. Choose data, or add feedback first.",
  no_version_yet: "This model has no version yet. Train it first.",
  nothing_to_roll_back: "There is no earlier version to go back to.",
  rating_not_named:
    "The data seems to have ratings. Choose their column as `rating`, or “none” to count each row as one choice.",
  role_too_low: "Your key may not do this. Sign in with one that has a higher role.",
  unreachable: "The service does not answer. Check that it runs, and your connection.",
  version_not_found: "This version does not exist. It may have been deleted.",
};

export function explain(error: unknown) {
  if (error instanceof ApiError) return BY_CODE[error.code] ?? error.cause ?? error.detail;
  return error instanceof Error ? error.message : String(error);
}
