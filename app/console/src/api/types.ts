// Short names for the types that are generated from the OpenAPI document.

import type { components } from "./schema";

export type Schemas = components["schemas"];
export type Model = Schemas["Model"];
export type Version = Schemas["Version"];
export type Dataset = Schemas["Dataset"];
export type Column = Schemas["ColumnProfile"];
export type Input = Schemas["Input"];
export type Job = Schemas["Job"];
export type Alert = Schemas["Alert"];
export type Breakdown = Schemas["Breakdown"];
export type Metrics = Record<string, number | null | undefined>;
export type Intervals = Record<string, number[] | undefined>;
/** A request as a form holds it, or a row of a table. */
export type Values = Record<string, unknown>;

export const holdsFiles = ({ type }: { type: Column["type"] }) => ["image", "audio", "font"].includes(type);
/** What can be looked at or listened to. */
export const isMedia = ({ type }: { type: Column["type"] }) => type === "image" || type === "audio";
export const isActive = (job?: Job | null) => job?.state === "queued" || job?.state === "running";
export const isRecommender = (model: Model) => model.task === "recommendation";
